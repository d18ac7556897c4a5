// Conversion kernels take dense rows. Other layouts are first made dense by a CopyPlan, in scratch
// memory and in their own type.
#include <cstring>
#include <optional>
#include <utility>

#include "mylib/copy/kernels/convert.h"
#include "mylib/copy/plan.h"
#include "mylib/memory/scratch.h"

namespace mylib::copy {
namespace {

// For shorter rows, a call of the conversion kernel each costs more than a copy of them all.
constexpr int64_t kLongRow = 64;

View view_of(const Buffer& buffer, const Extent& extent) {
  const int64_t row = buffer.pitch * size_of(buffer.type);
  return {buffer.data, buffer.type, {size_of(buffer.type), row, row * extent[1]}};
}

// A caller stages piece after piece of the same few shapes, and a plan can cost as much as a piece.
// So each thread keeps its latest plans. To find one writes nothing: the heap may have put what
// other threads read, such as a reduction's plan, in the same cache line.
class RecentPlans {
 public:
  // Copies along dimensions dim(0) to dim(rank - 1), which have byte strides.
  static void run(char* to, const char* from, int64_t item_size, size_t rank, auto dim) {
    of_thread().find(item_size, rank, dim).run(to, from);
  }

 private:
  struct Entry {
    int isa;
    int64_t item_size;
    loop::Dims<2> dims;
    CopyPlan plan;
  };

  static RecentPlans& of_thread() {
    thread_local RecentPlans recent;
    return recent;
  }

  const CopyPlan& find(int64_t item_size, size_t rank, auto dim) {
    const int isa = detail::isa_index();
    for (const auto& slot : entries_) {
      if (!slot) continue;
      const Entry& entry = *slot;
      bool same = entry.isa == isa && entry.item_size == item_size && entry.dims.size() == rank;
      for (size_t d = 0; same && d < rank; ++d) same = entry.dims[d] == dim(d);
      if (same) return entry.plan;
    }
    loop::Dims<2> dims(rank);
    for (size_t d = 0; d < rank; ++d) dims[d] = dim(d);
    return add(isa, item_size, std::move(dims));
  }

  const CopyPlan& add(int isa, int64_t item_size, loop::Dims<2> dims) {
    CopyPlan plan(dims, item_size, 0, loop::count(dims) * item_size);
    auto& oldest = entries_[made_++ % entries_.size()];
    return oldest.emplace(Entry{isa, item_size, std::move(dims), std::move(plan)}).plan;
  }

  // Enough for three inputs and a result, each with a shorter last piece.
  std::array<std::optional<Entry>, 8> entries_;
  size_t made_ = 0;
};

// Between views of one type.
void move(const View& to, const View& from, const Extent& extent) {
  RecentPlans::run(to.data, from.data, size_of(to.type), extent.size(), [&](size_t d) {
    return loop::Dim<2>{extent[d], {to.strides[d], from.strides[d]}};
  });
}

// Whether the conversion kernel alone is the quickest way between a view and a buffer of `type`.
bool goes_row_by_row(const View& view, Type type, const Extent& extent) {
  const bool dense = view.strides[0] == size_of(view.type) || extent[0] == 1;
  return dense && (extent[1] * extent[2] == 1 || (type != view.type && extent[0] >= kLongRow));
}

void convert_rows(const View& to, const View& from, const Extent& extent) {
  for (int64_t plane = 0; plane < extent[2]; ++plane) {
    for (int64_t row = 0; row < extent[1]; ++row) {
      const auto start = [&](const View& view) {
        return view.data + (row * view.strides[1]) + (plane * view.strides[2]);
      };
      convert(start(to), to.type, start(from), from.type, extent[0]);
    }
  }
}

}  // namespace

void rearrange(const Problem& problem) {
  const size_t rank = problem.to.sizes.size();
  RecentPlans::run(problem.to.data, problem.from.data, problem.from.item_size, rank, [&](size_t d) {
    return loop::Dim<2>{problem.to.sizes[rank - 1 - d], byte_strides(problem, rank - 1 - d)};
  });
}

void to_buffer(const Buffer& to, const View& from, const Extent& extent) {
  if (goes_row_by_row(from, to.type, extent))
    return convert_rows(view_of(to, extent), from, extent);
  if (to.type == from.type) return move(view_of(to, extent), from, extent);
  memory::Scratch scratch;
  const int64_t count = to.pitch * extent[1] * extent[2];
  const Buffer dense{scratch.take(count * size_of(from.type)), from.type, to.pitch};
  if (to.pitch > extent[0]) std::memset(dense.data, 0, count * size_of(from.type));
  move(view_of(dense, extent), from, extent);
  convert(to.data, to.type, dense.data, dense.type, count);
}

void from_buffer(const View& to, const Buffer& from, const Extent& extent) {
  if (goes_row_by_row(to, from.type, extent))
    return convert_rows(to, view_of(from, extent), extent);
  if (to.type == from.type) return move(to, view_of(from, extent), extent);
  memory::Scratch scratch;
  const int64_t count = from.pitch * extent[1] * extent[2];
  const Buffer dense{scratch.take(count * size_of(to.type)), to.type, from.pitch};
  convert(dense.data, dense.type, from.data, from.type, count);
  move(to, view_of(dense, extent), extent);
}

}  // namespace mylib::copy
