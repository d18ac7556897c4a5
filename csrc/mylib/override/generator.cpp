#include "mylib/override/generator.h"

#include <ATen/CPUGeneratorImpl.h>

namespace mylib::override {

Outcome with_state(const AnyGenerator& generator,
                   detail::FunctionRef<void(random::Generator&)> use) {
  constexpr int kWords = random::Twister::kWords;
  const at::Generator& chosen =
      generator && generator->defined() ? *generator : at::detail::getDefaultCPUGenerator();
  auto* const theirs = dynamic_cast<at::CPUGeneratorImpl*>(chosen.unsafeGetGeneratorImpl());
  if (theirs == nullptr) return kBadArgument;
  const std::scoped_lock lock(theirs->mutex_);
  at::mt19937 engine = theirs->engine();
  at::mt19937_data_pod data = engine.data();
  // Torch twists when it has counted `left_` down to 0, whatever word is next.
  const int used = kWords + 1 - data.left_;
  if (used != kWords && std::cmp_not_equal(used, data.next_)) return kBadArgument;
  random::Generator ours{{{}, used}, theirs->next_double_normal_sample()};
  std::ranges::copy(data.state_, ours.twister.state);

  use(ours);

  std::copy_n(ours.twister.state, kWords, data.state_.begin());
  // Until a new generator has drawn a word, its next is number 0.
  if (ours.twister.used != used || data.state_ != engine.data().state_)
    data.next_ = ours.twister.used;
  data.left_ = kWords + 1 - ours.twister.used;
  engine.set_data(data);
  theirs->set_engine(engine);
  theirs->set_next_double_normal_sample(ours.spare_normal);
  return kTaken;
}

}  // namespace mylib::override
