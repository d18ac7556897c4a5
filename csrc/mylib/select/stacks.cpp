// Many short rows, such as the pixels of a stack of frames. Each takes a lane, and one sorting
// network sorts them all.
#include <algorithm>
#include <bit>
#include <vector>

#include "mylib/base/divide.h"
#include "mylib/select/picks.h"

namespace mylib::select {
namespace {

using Network = std::vector<Exchange>;

void add_exchange(Network& network, int64_t first, int64_t second) {
  network.push_back({static_cast<uint8_t>(first), static_cast<uint8_t>(second)});
}

// Batcher's odd-even merge sort, for the next power of two. Rows that do not exist would hold the
// greatest keys and never move, so their exchanges are left out.
Network merging_network(int64_t length) {
  Network network;
  network.reserve(length * std::bit_width(static_cast<uint64_t>(length)) * 2);
  for (int64_t run = 1; run < length; run *= 2) {
    for (int64_t gap = run; gap > 0; gap /= 2) {
      for (int64_t i = 0; i + gap < length; ++i) {
        const bool in_one_merge = (i ^ (i + gap)) < 2 * run;
        if (in_one_merge && ((i & gap) == 0) == (gap == run)) add_exchange(network, i, i + gap);
      }
    }
  }
  return network;
}

// Puts the least `head` in order. For very few, knock-out rounds take fewer exchanges than a sort.
Network network_for(int64_t length, int64_t head) {
  Network network = merging_network(length);
  if (head * (length - 1) - (head * (head - 1) / 2) >= std::ssize(network)) return network;
  network.clear();
  for (int64_t first = 0; first < head; ++first) {
    for (int64_t gap = 1; first + gap < length; gap *= 2) {
      for (int64_t i = first; i + gap < length; i += 2 * gap) add_exchange(network, i, i + gap);
    }
  }
  return network;
}

// `any_nan` is false if the rows are known to have no NaN, or the ranks do not depend on them.
template <class K>
void read_off(const Stack<K>& stack, int64_t length, const Job& job, bool any_nan, Picks& picks) {
  std::fill_n(picks.numbers, stack.columns, length);
  for (int64_t target = 0; target < job.targets; ++target) {
    const int64_t from = job.rank(target, length) * stack.pitch;
    const int64_t to = target * picks.pitch;
    if (job.indexed()) {
      std::copy_n(stack.places + from, stack.columns, picks.places + to);
    } else {
      std::copy_n(stack.keys + from, stack.columns, picks.keys + to);
    }
  }
  const int64_t nan = key_range(job.coding).greatest;
  for (int64_t row = 0; any_nan && row < stack.columns; ++row) {
    int64_t& numbers = picks.numbers[row];
    while (numbers > 0 && stack.keys[((numbers - 1) * stack.pitch) + row] == nan) --numbers;
    for (int64_t target = 0; numbers < length && target < job.targets; ++target) {
      const int64_t from = (job.rank(target, numbers) * stack.pitch) + row;
      picks.keys[(target * picks.pitch) + row] = stack.keys[from];
      if (job.indexed()) picks.places[(target * picks.pitch) + row] = stack.places[from];
    }
  }
}

template <class K>
void sort_stacks(const Rows& rows, const Job& job, const Network& network, bool sorts_all,
                 Range bands) {
  memory::Room room;
  const int64_t pitch = (detail::ceil_div(rows.band_rows(), kStrip<K>) | 1) * kStrip<K>;
  Stack<K> stack{room.take<K>(rows.length * pitch),
                 job.indexed() ? room.take<K>(rows.length * pitch) : nullptr, pitch, 0};
  char* buffer = room.take(rows.length * rows.band_rows() * size_of(rows.type));
  Picks picks(room, job.targets, rows.band_rows());
  const KeyKernels<K>& kernels = key_kernels<K>();
  for (int64_t i = bands.start; i < bands.stop; ++i) {
    const Band band = rows.band(i);
    stack.columns = band.rows();
    int64_t nans = 0;
    rows.read_across(band, buffer, [&](int64_t index, const char* elements) {
      nans += kernels.encode(stack.keys + (index * pitch), elements, stack.columns, job.coding);
    });
    kernels.exchange(stack, rows.length, network);
    read_off(stack, rows.length, job, nans > 0 && sorts_all, picks);
    job.finish(band, picks);
  }
}

}  // namespace

// A network's work for each element grows with the square of the length's logarithm, and a tall one
// needs many rows to repay its making.
bool are_stacks(const Rows& rows, bool indexed) {
  constexpr int64_t kTallestBytes = 768;  // Of the keys and the places of a row.
  constexpr int64_t kFewestRows = 16;
  const int64_t key = std::max<int64_t>(size_of(rows.type), sizeof(int32_t));
  return rows.length * key * (indexed ? 2 : 1) <= kTallestBytes &&
         rows.count >= std::max(kFewestRows, rows.length);
}

void pick_in_stacks(Rows& rows, const Job& job, int64_t head) {
  constexpr int64_t kKeyBytes = 12288;  // A band's keys and places stay in L1.
  const Network network = network_for(rows.length, head);
  const bool sorts_all = head == rows.length && !job.coding.descending;
  with_key_type(rows.type, [&]<class K>() {
    const int64_t fit = kKeyBytes / int64_t{sizeof(K)} / std::max(rows.length, job.targets);
    rows.group(std::max(fit / kStrip<K>, int64_t{1}) * kStrip<K>);
    rows.share(false, [&](int64_t first, int64_t last) {
      sort_stacks<K>(rows, job, network, sorts_all, {first, last});
    });
  });
}

}  // namespace mylib::select
