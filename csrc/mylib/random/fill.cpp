// Each thread takes one stretch of the array. It gets there by twisting a copy of the generator,
// which is far less work than making the values on the way.
#include "mylib/random/fill.h"

#include "mylib/copy/copy.h"
#include "mylib/loop/tiles.h"
#include "mylib/parallel/parallel.h"

namespace mylib::random {
namespace {

// Boxes of up to kBatch elements, each of which follows the one before in the order of memory.
class Batches {
 public:
  Batches(const Array& to, const Array& parameters) : to_(to), parameters_(parameters) {
    const Array absent;
    dims_ = loop::dims_of<3>(to.sizes, {&to, &parameters, &absent});
    loop::pad(dims_, extent_.size());
    int64_t room = kBatch;
    for (size_t d = 0; d < dims_.size(); ++d) {
      const int64_t size = dims_[d].size;
      dims_[d].stride[kPosition] = std::exchange(elements, elements * size);
      if (d < extent_.size()) {
        extent_[d] = std::clamp<int64_t>(room, 1, size);
        cuts_[d] = detail::ceil_div(size, extent_[d]);
        room /= size;
      }
      count *= d < extent_.size() ? cuts_[d] : size;
    }
  }

  // Needs the generator as it was at the start of the array.
  void write(Range batches, const UnevenSource& source, Generator& generator) const {
    alignas(64) char values[kBatch * sizeof(double)];
    alignas(64) char parameters[kBatch * sizeof(double)];
    for (int64_t index = batches.start; index < batches.stop; ++index) {
      copy::Extent extent = extent_;
      const loop::Offsets<3> offsets = loop::locate_box(dims_, cuts_, extent, index);
      const auto view = [&](const Array& array, size_t k) {
        return copy::View{array.data + offsets[k],
                          array.type,
                          {dims_[0].stride[k], dims_[1].stride[k], dims_[2].stride[k]}};
      };
      if (index == batches.start) source.skip(generator, offsets[kPosition]);
      if (parameters_.present()) {
        const copy::Buffer staged{parameters, wide_type(parameters_.type), extent[0]};
        copy::to_buffer(staged, view(parameters_, 1), extent);
      }
      const copy::View target = view(to_, 0);
      const int64_t size = extent[0] * extent[1] * extent[2];
      if (target.type == source.type && target.strides[0] == to_.item_size && size == extent[0]) {
        source.make(generator, target.data, size, parameters);
      } else {
        source.make(generator, values, size, parameters);
        copy::from_buffer(target, {values, source.type, extent[0]}, extent);
      }
    }
  }

  int64_t count = 1;
  int64_t elements = 1;

 private:
  static constexpr size_t kPosition = 2;  // The third "array" counts the elements before a box.

  const Array& to_;
  const Array& parameters_;
  loop::Dims<3> dims_;
  copy::Extent extent_{};
  copy::Extent cuts_{};
};

}  // namespace

void fill(const Array& to, const UnevenSource& source, Generator& generator,
          const Array& parameters) {
  const Batches batches(to, parameters);
  const Range all{0, batches.count};
  // With more shares, the last would spend nearly all its time on getting to its stretch.
  constexpr double kSharesPerCost = 8;
  const int64_t shares =
      std::min({int64_t{detail::workers_for(detail::Work(batches.elements, source.cost))},
                static_cast<int64_t>(kSharesPerCost * source.cost), batches.count});
  if (shares == 1) return batches.write(all, source, generator);
  const Generator start = generator;
  parallel_for(0, shares, 1, [&](int64_t first, int64_t last) {
    Generator own = start;
    batches.write({all.part(first, shares).start, all.part(last - 1, shares).stop}, source, own);
    if (last == shares) generator = own;
  });
}

void fill(const Array& to, const Source& source, Generator& generator, const Array& parameters) {
  const auto make = [&](Generator& own, char* values, int64_t count, const char* staged) {
    alignas(64) uint32_t words[kBatchWords];
    draw(own.twister, words, count * source.words);
    source.transform({words, values, source.type, count}, staged);
  };
  const auto pass = [&](Generator& own, int64_t count) { skip(own.twister, count * source.words); };
  fill(to, UnevenSource{source.type, source.cost, make, pass}, generator, parameters);
}

}  // namespace mylib::random
