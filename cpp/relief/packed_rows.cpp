#include "relief/packed_rows.hpp"

#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <tuple>

#include "simd/dispatch.hpp"

namespace survrelief {
namespace {

constexpr Index kColumnsPerLoad = 256, kBits = 32;
constexpr std::int32_t kMaxThermometerSteps = 4;

constexpr auto kBit = [] {
  std::array<std::uint32_t, kBits> bit{};
  for (Index k = 0; k < kBits; ++k) bit[k] = 1u << k;
  return bit;
}();

/// Bit k says whether `is_set(codes[k])`.
template <class Predicate>
std::uint32_t pack_bits(const std::int32_t* codes, const Predicate& is_set) {
  std::uint32_t word = 0;
#pragma GCC unroll 1
  for (Index k = 0; k < kBits; ++k) word |= kBit[k] & (is_set(codes[k]) ? ~0u : 0u);
  return word;
}

/// Rounds values * scale to codes, padded with zeros to whole words. Missing values become
/// `missing_code`; returns their number.
std::int32_t round_to_codes(const double* values, Index n, double scale, std::int32_t missing_code,
                            std::int32_t* codes) {
  for (Index j = 0; j < n; ++j) {
    const double scaled = values[j] * scale + 0.5;
    codes[j] = static_cast<std::int32_t>(scaled > -1.0 ? scaled : -1.0);
  }
  std::int32_t n_missing = 0;
  for (Index j = 0; j < n; ++j) {
    n_missing += codes[j] < 0;
    codes[j] = codes[j] < 0 ? missing_code : codes[j];
  }
  std::fill(codes + n, codes + ceil_div(n, kBits) * kBits, 0);
  return n_missing;
}

/// Of a numeric column that gets bit planes, and otherwise 0. A missing score is read as the
/// midpoint, which must then be one of the steps.
std::int32_t thermometer_steps(const ColumnCoding::Column& column) {
  const std::int32_t steps =
      column.has_missing && column.steps % 2 == 1 ? 2 * column.steps : column.steps;
  return steps <= kMaxThermometerSteps ? steps : 0;
}

Index coarse_words(Index n_cols) { return ceil_div(n_cols, 2 * kCoarseWords) * kCoarseWords; }

}  // namespace

Buffer<std::int32_t> PackedRows::continuous_columns(const ColumnCoding& coding) {
  Buffer<std::int32_t> cols = index_range(0, coding.n_cols());
  std::erase_if(cols, [&](Index j) {
    return coding[j].is_constant || coding[j].is_nominal || thermometer_steps(coding[j]) > 0;
  });
  return cols;
}

std::vector<std::int64_t> PackedRows::rounding_gaps(const ColumnCoding& coding, Indices continuous,
                                                    Indices pairs, const RunContext& run) {
  constexpr Index kRowsPerLoad = 32, kColumnsPerTask = 8 * kCodeStrip;
  const Index n_pairs = std::ssize(pairs) / 2, n = coding.n_rows();
  std::vector<std::int64_t> gaps(n_pairs, 0);
  if (n_pairs == 0) return gaps;
  const auto rows = index_range(0, n);
  std::mutex lock;  // Whole numbers add up alike in any order.
  parallel_blocks(run, std::ssize(continuous), kColumnsPerTask, [&](Index begin, Index end) {
    std::vector<std::int64_t> own(n_pairs, 0);
    Buffer<std::int32_t> strip(n * kCodeStrip);
    Buffer<double> tile(kRowsPerLoad * kCodeStrip);
    for (; begin < end; begin += kCodeStrip) {
      run.check_cancelled();
      const Index width = std::min<Index>(kCodeStrip, end - begin);
      if (width < kCodeStrip) std::ranges::fill(strip, 0);
      for (Index first = 0; first < n; first += kRowsPerLoad) {
        const Index height = std::min(kRowsPerLoad, n - first);
        coding.load(Indices(rows).subspan(first, height), continuous.subspan(begin, width),
                    tile.data(), kCodeStrip);
        for (Index i = 0; i < height; ++i) {
          round_to_codes(&tile[i * kCodeStrip], width, kUnit, kUnit / 2,
                         &strip[(first + i) * kCodeStrip]);
        }
      }
      kernels().add_rounding_gaps(strip.data(), pairs.data(), n_pairs, own.data());
    }
    const std::lock_guard held(lock);
    for (Index k = 0; k < n_pairs; ++k) gaps[k] += own[k];
  });
  return gaps;
}

PackedRows::PackedRows(const ColumnCoding& coding, Indices order, bool is_coarse,
                       const RunContext& run)
    : is_coarse_(is_coarse),
      n_panels_(ceil_div(std::ssize(order), kLanes)),
      row_term_(n_panels_ * kLanes, 0.0),
      row_error_(row_term_) {
  plan(coding);
  words_.resize(n_panels_ * words_per_row_ * kLanes);
  parallel_for(run, n_panels_, [&](Index panel) {
    std::array<std::int32_t, kLanes> rows;  // The last panel is filled up with its last row.
    for (Index i = 0; i < kLanes; ++i) {
      rows[i] = order[std::min(panel * kLanes + i, std::ssize(order) - 1)];
    }
    pack_panel(coding, rows, panel);
  });
}

void PackedRows::plan(const ColumnCoding& coding) {
  std::map<std::tuple<Form, std::int32_t, std::int32_t>, Buffer<std::int32_t>> members;
  for (std::int32_t j = 0; j < coding.n_cols(); ++j) {
    const auto& column = coding[j];
    if (column.is_constant) continue;
    const std::int32_t steps = thermometer_steps(column);
    if (column.is_nominal) {
      const auto largest_code = static_cast<std::uint32_t>(column.steps + column.has_missing);
      const std::int32_t half_missing =
          column.has_missing ? (kUnit - kUnit / column.n_levels) / 2 : 0;
      members[{Form::binary_code, std::bit_width(largest_code), half_missing}].push_back(j);
    } else if (steps > 0) {
      members[{Form::thermometer, steps, 0}].push_back(j);
    } else {
      members[{Form::fixed_point, 0, 0}].push_back(j);
    }
  }
  const auto add_segment = [&](Index n_words, std::int32_t n_planes, double unit) {
    segments_.push_back({words_per_row_, n_words, n_planes, unit});
    words_per_row_ += n_words * std::max(n_planes, 1);
  };
  for (auto& [key, cols] : members) {
    const auto [form, n_planes, half_missing] = key;
    const Index n_cols = std::ssize(cols), n_words = ceil_div(n_cols, kBits);
    groups_.push_back({form, n_planes, half_missing, std::move(cols), words_per_row_});
    if (form == Form::fixed_point) {
      add_segment(is_coarse_ ? coarse_words(n_cols) : n_cols, 0,
                  is_coarse_ ? -(2 << kCoarseShift) : -2);
    }
    if (form == Form::thermometer) add_segment(n_words * n_planes, 1, kUnit / n_planes);
    if (form == Form::binary_code) add_segment(n_words, n_planes, kUnit);
    // Each missing value adds `half_missing` to its row's term, which is right when both rows lack
    // the column. When only one does, the codes differ too: a plane of missing flags takes that
    // back.
    if (half_missing > 0) add_segment(n_words, 1, half_missing - kUnit);
  }
  words_per_row_ |= 1;  // An odd stride keeps panels from sharing cache sets.
}

void PackedRows::pack_panel(const ColumnCoding& coding, Indices rows, Index panel) {
  Buffer<double> tile(kLanes * kColumnsPerLoad);
  std::int32_t codes[kColumnsPerLoad];
  for (const Group& group : groups_) {
    const Index n_cols = std::ssize(group.cols), n_planes = group.n_planes;
    for (Index first = 0; first < n_cols; first += kColumnsPerLoad) {
      const Index width = std::min(kColumnsPerLoad, n_cols - first);
      coding.load(rows, Indices(group.cols).subspan(first, width), tile.data(), kColumnsPerLoad);
      for (Index i = 0; i < kLanes; ++i) {
        const double* values = tile.data() + i * kColumnsPerLoad;
        double& row_term = row_term_[panel * kLanes + i];
        std::uint32_t* row =
            words_.data() + (panel * words_per_row_ + group.first_word) * kLanes + i;
        const auto pack_plane = [&](Index word, Index word_step, const auto& is_set) {
          for (Index j = 0; j < width; j += kBits) {
            row[(word + (first + j) / kBits * word_step) * kLanes] = pack_bits(codes + j, is_set);
          }
        };
        if (group.form == Form::fixed_point && is_coarse_) {
          row_term += kUnit / 2.0 * round_to_codes(values, width, kUnit, kUnit / 2, codes);
          const Index n_words = coarse_words(width);
          std::int32_t sum = 0, error = 0;
          for (Index j = 0; j < 2 * n_words; ++j) {
            const std::int32_t coarse = (codes[j] + (1 << (kCoarseShift - 1))) >> kCoarseShift;
            error += std::abs(codes[j] - (coarse << kCoarseShift));
            sum += codes[j] = coarse - kCoarseBias;
          }
          for (Index j = 0; j < n_words; ++j) {
            row[(first / 2 + j) * kLanes] =
                static_cast<std::uint32_t>(codes[j] * 65536 + (codes[n_words + j] & 0xffff));
          }
          row_term += static_cast<double>(sum) * (1 << kCoarseShift);
          row_error_[panel * kLanes + i] += error;
        } else if (group.form == Form::fixed_point) {
          std::int64_t sum =
              std::int64_t{kUnit / 2} * round_to_codes(values, width, kUnit, kUnit / 2, codes);
          for (Index j = 0; j < width; ++j) {
            row[(first + j) * kLanes] = static_cast<std::uint32_t>(codes[j]) + kFixedPointBias;
            sum += codes[j];
          }
          row_term += static_cast<double>(sum);
        } else if (group.form == Form::thermometer) {
          row_term += kUnit / 2.0 *
                      round_to_codes(values, width, group.n_planes, group.n_planes / 2, codes);
          for (std::int32_t p = 0; p < n_planes; ++p) {
            pack_plane(p, n_planes, [p](std::int32_t code) { return code > p; });
          }
        } else {
          // All bits set is a code that no level has, since the planes leave room for one more.
          row_term +=
              static_cast<double>(group.half_missing) * round_to_codes(values, width, 1, -1, codes);
          for (std::int32_t p = 0; p < n_planes; ++p) {
            pack_plane(p, n_planes,
                       [bit = 1 << p](std::int32_t code) { return (code & bit) != 0; });
          }
          if (group.half_missing > 0) {
            pack_plane(ceil_div(n_cols, kBits) * n_planes, 1,
                       [](std::int32_t code) { return code < 0; });
          }
        }
      }
    }
  }
}

void PackedRows::tile_distances(Index tile_a, Index tile_b, double* out,
                                const RunContext& run) const {
  constexpr Index kPanels = kTile / kLanes;
  const Index first_a = tile_a * kPanels, n_a = std::min(kPanels, n_panels_ - first_a);
  const Index first_b = tile_b * kPanels, n_b = std::min(kPanels, n_panels_ - first_b);
  for (Index i = 0; i < n_a * kLanes; ++i) {
    const double own = row_term_[tile_a * kTile + i];
    const double* other = row_term_.data() + tile_b * kTile;
    for (Index j = 0; j < n_b * kLanes; ++j) out[i * kTile + j] = own + other[j];
  }
  const Kernels& kernel = kernels();
  for (const Segment& segment : segments_) {
    for (Index done = 0; done < segment.n_words; done += kPanelChunk) {
      run.check_cancelled();
      const Index word = segment.first_word + done * std::max(segment.n_planes, 1);
      const auto n_words =
          static_cast<std::int32_t>(std::min<Index>(kPanelChunk, segment.n_words - done));
      const auto panel = [&](Index p) {
        return words_.data() + (p * words_per_row_ + word) * kLanes;
      };
      // The 64 pairs of panels each fetch a quarter of one of the next chunk's 16.
      const auto upcoming = [&](Index a, Index b) {
        if (done + 2 * kPanelChunk > segment.n_words) return panel(first_a);
        const Index p = b < 4 ? first_a + a : first_b + std::min(a, n_b - 1);
        return panel(p) + (kPanelChunk + b % 4 * kPanelChunk / 4) * kLanes;
      };
      for (Index a = 0; a < n_a; ++a) {
        for (Index b = tile_a == tile_b ? a : 0; b < n_b; ++b) {
          const PanelPair pair{panel(first_a + a),
                               panel(first_b + b),
                               n_words,
                               kLanes,
                               segment.unit,
                               out + (a * kTile + b) * kLanes,
                               kTile,
                               upcoming(a, b)};
          segment.n_planes == 0 ? (is_coarse_ ? kernel.sum_coarse_minima : kernel.sum_minima)(pair)
                                : kernel.count_mismatches(pair, segment.n_planes);
        }
      }
    }
  }
}

}  // namespace survrelief
