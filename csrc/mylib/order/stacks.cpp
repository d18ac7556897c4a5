// Many short rows, such as the pixels of a stack of frames. Each takes a lane, and one sorting
// network sorts them all.
#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "mylib/base/divide.h"
#include "mylib/order/kernels/network.h"
#include "mylib/order/picks.h"

namespace mylib::order {
namespace {

// What is left to do once the kernel has sorted its blocks.
struct Networks {
  std::vector<Exchange> whole;
  std::vector<Exchange> pruned;  // Only what the targets of a row without NaN depend on.

  Networks(int64_t length, const Job& job) {
    const int64_t in_blocks = length - (length % kRowsInRegisters);
    whole.reserve(length * std::bit_width(static_cast<uint64_t>(length)) * 2);
    for_each_exchange(length, [&](Exchange rows, int run) {
      if (run >= kRowsInRegisters || rows.first >= in_blocks) whole.push_back(rows);
    });
    std::array<bool, 256> matters{};
    for (int64_t target = 0; target < job.targets; ++target)
      matters[job.rank(target, length)] = true;
    pruned.reserve(whole.size());
    for (auto rows = whole.rbegin(); rows != whole.rend(); ++rows) {
      if (!matters[rows->first] && !matters[rows->second]) continue;
      matters[rows->first] = matters[rows->second] = true;
      pruned.push_back(*rows);
    }
    std::ranges::reverse(pruned);
  }
};

// For the first few ranks: a knock-out round for each, among the rows that sorting the blocks has
// not ruled out. Empty unless that takes fewer than `limit` exchanges.
std::vector<Exchange> knock_out(int64_t length, int64_t head, size_t limit) {
  std::vector<uint8_t> rows;
  for (int64_t row = 0; row < length; ++row) {
    if (row % kRowsInRegisters < head || row >= length - (length % kRowsInRegisters))
      rows.push_back(row);
  }
  std::vector<Exchange> exchanges;
  for (int64_t first = 0; first < head && head * rows.size() < limit; ++first) {
    for (size_t gap = 1; first + gap < rows.size(); gap *= 2) {
      for (size_t i = first; i + gap < rows.size(); i += 2 * gap)
        exchanges.push_back({rows[i], rows[i + gap]});
    }
  }
  return exchanges;
}

// `any_nan` is false if the rows are known to have no NaN, or the ranks do not depend on them.
template <class K>
void read_off(const Stack<K>& stack, const Job& job, bool any_nan, Picks& picks) {
  const int64_t length = stack.rows;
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
void sort_stacks(const Rows& rows, const Job& job, const Networks& networks, bool is_head,
                 Range bands) {
  memory::Room room;
  const int64_t pitch = (detail::ceil_div(rows.band_rows(), kStrip<K>) | 1) * kStrip<K>;
  Stack<K> stack{room.take<K>(rows.length * pitch),
                 job.indexed() ? room.take<K>(rows.length * pitch) : nullptr, pitch, rows.length,
                 0};
  char* buffer = room.take(rows.length * rows.band_rows() * size_of(rows.type));
  Picks picks(room, job.targets, rows.band_rows());
  const auto encode = key_kernels<K>().encode;
  const auto run = std::get<NetworkKernels<K>>(all_network_kernels()).run;
  for (int64_t i = bands.start; i < bands.stop; ++i) {
    const Band band = rows.band(i);
    stack.columns = band.rows();
    int64_t nans = 0;
    rows.read_across(band, buffer, [&](int64_t index, const char* elements) {
      nans += encode(stack.keys + (index * pitch), elements, stack.columns, job.coding);
    });
    const bool any_nan = nans > 0 && !is_head;
    run(stack, any_nan ? networks.whole : networks.pruned);
    read_off(stack, job, any_nan, picks);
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

void pick_in_stacks(Rows& rows, const Job& job, bool is_head) {
  constexpr int64_t kKeyBytes = 12288;  // A band's keys and places stay in L1.
  Networks networks(rows.length, job);
  if (is_head) {
    std::vector<Exchange> rounds = knock_out(rows.length, job.targets, networks.pruned.size());
    if (!rounds.empty()) networks.pruned = std::move(rounds);
  }
  with_key_type(rows.type, [&]<class K>() {
    const int64_t fit = kKeyBytes / int64_t{sizeof(K)} / std::max(rows.length, job.targets);
    rows.group(std::max(fit / kStrip<K>, int64_t{1}) * kStrip<K>);
    rows.share(false, [&](int64_t first, int64_t last) {
      sort_stacks<K>(rows, job, networks, is_head, {first, last});
    });
  });
}

}  // namespace mylib::order
