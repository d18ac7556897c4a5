// Runs a program: each step in turn goes over a block of elements, which stays in L1.
#include <algorithm>
#include <cstring>

#include "mylib/base/cache.h"
#include "mylib/map/boxes.h"
#include "mylib/map/kernels/steps.h"
#include "mylib/memory/room.h"
#include "mylib/parallel/parallel.h"

namespace mylib::map {
namespace {

// Long enough to hide the calls of kernels. Half of it makes a chain of cheap steps a fifth slower.
constexpr int64_t kBlock = 1024;
constexpr int64_t kWidestElement = 8;

void fill_batch(char* batch, const void* element, int64_t size) {
  uint64_t word = 0;
  std::memcpy(&word, element, size);
  for (int64_t filled = size; filled < 8; filled *= 2) word |= word << (8 * filled);
  for (int64_t at = 0; at < kBatch * size; at += 8) std::memcpy(batch + at, &word, 8);
}

void convert_batches(const Operands& of, Type to, Type from) {
  const int64_t length = of.advance[0] == 0 ? kBatch : kBatch * of.batches;
  copy::to_buffer({of.out, to, length}, {const_cast<char*>(of.in[0]), from, {size_of(from), 0, 0}},
                  {length, of.advance[0] == 0 ? of.batches : 1, 1});
}

}  // namespace

// What one thread needs to run a program on pieces.
class Evaluator {
 public:
  Evaluator(const Program& program, const Boxes& boxes)
      : program_(program),
        places_(room_.take<Place>(std::ssize(program.slots_))),
        kernels_(room_.take<Kernel>(std::ssize(program.steps_))) {
    for (size_t s = 0; s < program.slots_.size(); ++s) prepare_slot(s, boxes);
    prepare_steps();
    for (size_t k = 0; k < arrays_; ++k) {
      for (size_t other = 0; other < k; ++other)
        may_repeat_ = may_repeat_ && program.arrays_[k].data != program.arrays_[other].data;
    }
  }

  void run(Boxes::Starts starts, int64_t count) {
    for (size_t k = 0; k < arrays_; ++k) {
      Lane& lane = lanes_[k];
      if (lane.place->advance == 0 && std::exchange(lane.filled_from, starts[k]) != starts[k])
        fill_batch(lane.batch, starts[k], lane.size);
    }
    const int64_t whole = count - (count % kBatch);
    const int64_t block = program_.steps_.size() == 1 ? whole : kBlock;
    for (int64_t first = 0; first < whole; first += block)
      run_from(starts, first, std::min(block, whole - first));
    if (whole == count) return;
    may_repeat_&& whole > 0 ? run_from(starts, count - kBatch, kBatch)
                            : run_padded(starts, whole, count - whole);
  }

 private:
  using Slot = Program::Slot;

  // Of a slot, in the current block.
  struct Place {
    char* data;
    int64_t advance;  // From batch to batch.
  };

  // An array. Its batch holds the one element that it has in a piece, or else a piece's last ones.
  struct Lane {
    Place* place;
    char* batch;
    int64_t size;  // Of an element.
    bool is_written;
    const char* filled_from;
  };

  void prepare_slot(size_t s, const Boxes& boxes) {
    const Slot& slot = program_.slots_[s];
    const int64_t size = size_of(slot.type);
    Place& place = places_[s] = {nullptr, kBatch * size};
    if (slot.place == Slot::Place::kTemporary) return;
    place.data = room_.take(kBatch * size);
    if (slot.place == Slot::Place::kNumber) {
      fill_batch(place.data, &slot.content, size);
      place.advance = 0;
      return;
    }
    lanes_[slot.content] = {&place, place.data, size, slot.place == Slot::Place::kOutput, nullptr};
    if (boxes.is_constant(slot.content)) place.advance = 0;
  }

  // A temporary takes the memory of one that is no longer needed.
  void prepare_steps() {
    char** spare = room_.take<char*>(std::ssize(program_.slots_));
    size_t spares = 0;
    for (size_t i = 0; i < program_.steps_.size(); ++i) {
      const Program::Step& step = program_.steps_[i];
      if (step.function != Function::kConvert)
        kernels_[i] = definition_of(step.function).kernels[index_of(step.type)];
      if (places_[step.result].data == nullptr)
        places_[step.result].data =
            spares > 0 ? spare[--spares] : room_.take(kBlock * kWidestElement);
      for (const uint32_t s : std::span(step.arguments).first(step.count)) {
        const Slot& slot = program_.slots_[s];
        if (slot.place == Slot::Place::kTemporary && slot.last_step == i &&
            std::count(spare, spare + spares, places_[s].data) == 0)
          spare[spares++] = places_[s].data;
      }
    }
  }

  void run_from(Boxes::Starts starts, int64_t first, int64_t count) {
    for (size_t k = 0; k < arrays_; ++k) {
      const Lane& lane = lanes_[k];
      if (lane.place->advance != 0) lane.place->data = starts[k] + (first * lane.size);
    }
    run_steps(count / kBatch);
  }

  // The padding repeats the last element, and so takes no slower path than that.
  void run_padded(Boxes::Starts starts, int64_t first, int64_t count) {
    for (size_t k = 0; k < arrays_; ++k) {
      const Lane& lane = lanes_[k];
      lane.place->data = lane.batch;
      if (lane.is_written || lane.place->advance == 0) continue;
      fill_batch(lane.batch, starts[k] + ((first + count - 1) * lane.size), lane.size);
      std::memcpy(lane.batch, starts[k] + (first * lane.size), count * lane.size);
    }
    run_steps(1);
    for (size_t k = 0; k < arrays_; ++k) {
      const Lane& lane = lanes_[k];
      if (lane.is_written)
        std::memcpy(starts[k] + (first * lane.size), lane.batch, count * lane.size);
    }
  }

  void run_steps(int64_t batches) const {
    Operands operands{{}, {}, nullptr, batches, ahead_};
    for (size_t i = 0; i < program_.steps_.size(); ++i) {
      const Program::Step& step = program_.steps_[i];
      for (size_t k = 0; k < kMostArguments; ++k) {
        operands.in[k] = places_[step.arguments[k]].data;
        operands.advance[k] = places_[step.arguments[k]].advance;
      }
      operands.out = places_[step.result].data;
      step.function == Function::kConvert
          ? convert_batches(operands, program_.slots_[step.result].type, step.type)
          : kernels_[i](operands);
    }
  }

  const Program& program_;
  memory::Room room_;
  Place* places_;
  Kernel* kernels_;
  size_t arrays_ = program_.arrays_.size();
  std::array<Lane, kMostArrays> lanes_;
  bool may_repeat_ = true;  // Whether an element can be computed twice: not in place.
  int64_t ahead_ = detail::prefetching().ahead;
};

void Program::run() const {
  double cost = 0;
  for (const Step& step : steps_)
    cost += step.function == Function::kConvert ? 0.5 : definition_of(step.function).cost;
  std::array<Operand, kMostArrays> operands{};
  for (const Slot& slot : slots_) {
    if (slot.place != Slot::Place::kInput && slot.place != Slot::Place::kOutput) continue;
    const auto role = slot.place == Slot::Place::kInput ? Role::kReadOrRepeated : Role::kWritten;
    operands[slot.content] = {&arrays_[slot.content], slot.type, role};
  }
  const Boxes boxes(sizes_, std::span(operands).first(arrays_.size()), cost);
  const detail::Work work(count_in(sizes_, ~DimSet{0}), cost);
  parallel_for(0, boxes.count, work, [&](int64_t first, int64_t last) {
    Evaluator evaluator(*this, boxes);
    boxes.visit(first, last, [&](Boxes::Starts starts, int64_t count) {
      evaluator.run(starts, count);
      return false;
    });
  });
}

}  // namespace mylib::map
