// The log-rank scan, and the partition that follows it. Only kernels.cpp includes this.

/// Single-precision sums move to double this often, which bounds their error in a large node.
constexpr int kRowsPerFlush = 256;

/// Sixteen 128-bit registers cannot hold the sums of 16 cuts, so the narrowest build walks twice.
constexpr int kScanRegisters = kRegisters > 2 ? 2 : kRegisters;

SURVRELIEF_INLINE void prefetch_row(const ScanColumn& column, std::int64_t i) {
  __builtin_prefetch(column.upcoming + column.offset[i]);
}

SURVRELIEF_INLINE void prefetch_row(const FourColumns& columns, std::int64_t i) {
  SURVRELIEF_UNROLL
  for (int k = 0; k < 4; ++k) __builtin_prefetch(columns.upcoming[k] + columns.offset[i], 0, 2);
}

/// Row i's value for each lane of a register.
SURVRELIEF_INLINE Floats row_values(const ScanColumn& column, std::int64_t i, int) {
  return broadcast<Floats>(column.values[column.offset[i]]);
}

SURVRELIEF_INLINE Floats row_values(const FourColumns& columns, std::int64_t i, int first_lane) {
  const auto of_column = [&](int k) {
    return broadcast<Floats>(columns.values[first_lane / 4 + k][columns.offset[i]]);
  };
#if defined(__AVX512F__)
  return _mm512_mask_blend_ps(0xff00, _mm512_mask_blend_ps(0x00f0, of_column(0), of_column(1)),
                              _mm512_mask_blend_ps(0xf000, of_column(2), of_column(3)));
#elif defined(__AVX2__)
  return _mm256_blend_ps(of_column(0), of_column(1), 0xf0);
#else
  return of_column(0);
#endif
}

template <bool HasMissing, bool CountDeaths, class Columns>
SURVRELIEF_INLINE void scan_lanes(const ScanRows rows, const Columns column, const CutLanes& cuts,
                                  int first_lane, CutSums& sums) {
  constexpr int R = kScanRegisters;
  Floats threshold[R], left_weight[R] = {};
  Ints left_rows[R] = {}, left_deaths[R] = {};
  Mask missing_left[R];
  SURVRELIEF_UNROLL
  for (int r = 0; r < R; ++r) {
    threshold[r] = load<Floats>(cuts.threshold + first_lane + r * kWidth);
    missing_left[r] = mask_of(load<Ints>(cuts.missing_left + first_lane + r * kWidth));
  }
  for (std::int64_t begin = 0; begin < rows.n; begin += kRowsPerFlush) {
    const std::int64_t end = rows.n - begin < kRowsPerFlush ? rows.n : begin + kRowsPerFlush;
    Floats score[R] = {}, variance[R] = {};
    for (std::int64_t i = begin; i < end; ++i) {
      prefetch_row(column, i);
      SURVRELIEF_UNROLL
      for (int r = 0; r < R; ++r) {
        const Floats value = row_values(column, i, first_lane + r * kWidth);
        Mask left = at_most(value, threshold[r]);
        if constexpr (HasMissing) left |= is_missing(value) & missing_left[r];
        left_weight[r] = add_where(left, left_weight[r], broadcast<Floats>(rows.weight[i]));
        score[r] = add_where(left, score[r], broadcast<Floats>(rows.score[i]));
        left_rows[r] = count_where(left, left_rows[r]);
        if constexpr (CountDeaths) {
          left_deaths[r] = add_where(left, left_deaths[r], broadcast<Ints>(rows.is_death[i]));
        }
        variance[r] +=
            (rows.variance_factor[i] * left_weight[r]) * (rows.at_risk[i] - left_weight[r]);
      }
    }
    SURVRELIEF_UNROLL
    for (int r = 0; r < R; ++r) {
      add_widened(sums.score + first_lane + r * kWidth, score[r]);
      add_widened(sums.variance + first_lane + r * kWidth, variance[r]);
    }
  }
  const float total_weight = rows.at_risk[rows.n - 1];
  SURVRELIEF_UNROLL
  for (int r = 0; r < R; ++r) {
    // Each term is the room left under one limit, so a set sign bit in any of them bars the cut.
    Ints room = (left_rows[r] - rows.min_rows) | (rows.n - rows.min_rows - left_rows[r]) |
                (Ints)(left_weight[r] - rows.min_weight) |
                (Ints)(total_weight - left_weight[r] - rows.min_weight);
    if constexpr (CountDeaths) {
      room |=
          (left_deaths[r] - rows.min_deaths) | (rows.n_deaths - rows.min_deaths - left_deaths[r]);
    }
    const Ints barred = (room >> 31) & (Ints)broadcast<Floats>(-__builtin_inff());
    add_widened(sums.statistic + first_lane + r * kWidth, (Floats)barred);
  }
}

template <bool HasMissing, class Columns>
SURVRELIEF_INLINE void scan_all_lanes(const ScanRows& rows, const Columns& column,
                                      const CutLanes& cuts, CutSums& sums) {
  SURVRELIEF_UNROLL
  for (int lane = 0; lane < kLanes; lane += kWidth / 2) {
    store(sums.score + lane, Doubles{});
    store(sums.variance + lane, Doubles{});
    store(sums.statistic + lane, Doubles{});
  }
  SURVRELIEF_UNROLL
  for (int lane = 0; lane < kLanes; lane += kScanRegisters * kWidth) {
    rows.min_deaths > 0 ? scan_lanes<HasMissing, true>(rows, column, cuts, lane, sums)
                        : scan_lanes<HasMissing, false>(rows, column, cuts, lane, sums);
  }
  SURVRELIEF_UNROLL
  for (int lane = 0; lane < kLanes; lane += kWidth / 2) {
    const auto score = load<Doubles>(sums.score + lane);
    const auto variance = load<Doubles>(sums.variance + lane);
    const auto ratio =
        variance > 0.0 ? score * score / variance : broadcast<Doubles>(-__builtin_inf());
    store(sums.statistic + lane, load<Doubles>(sums.statistic + lane) + ratio);
  }
}

void scan_cuts(const ScanRows& rows, const ScanColumn& column, const CutLanes& cuts,
               CutSums& sums) {
  column.has_missing ? scan_all_lanes<true>(rows, column, cuts, sums)
                     : scan_all_lanes<false>(rows, column, cuts, sums);
}

void scan_four_columns(const ScanRows& rows, const FourColumns& columns, const CutLanes& cuts,
                       CutSums& sums) {
  scan_all_lanes<false>(rows, columns, cuts, sums);
}

Partition partition_rows(const PartitionJob& request) {
  const PartitionJob job = request;
  constexpr float kHuge = __builtin_inff();
  char* const rows[3] = {(char*)job.rows.position, (char*)job.rows.outcome, (char*)job.rows.weight};
  char* const spare[3] = {(char*)job.spare.position, (char*)job.spare.outcome,
                          (char*)job.spare.weight};
  Partition result{0, -kHuge, kHuge, false};
  std::int64_t i = 0, n_left = 0;
#if defined(__AVX2__)
  // A whole register is written to each side, which overwrites only rows that were already read.
  auto high = broadcast<Floats>(-kHuge), low = broadcast<Floats>(kHuge);
  Ints any_missing = {};
  for (; i + kWidth <= job.n; i += kWidth) {
    Floats value;
    SURVRELIEF_UNROLL
    for (int k = 0; k < kWidth; ++k) value[k] = job.values[job.rows.position[i + k]];
    const Ints missing = value != value, is_low = value <= job.threshold;
    const unsigned left = sign_bits(is_low | (missing & -std::int32_t{job.missing_left}));
    any_missing |= missing;
    high = greater(is_low ? value : high, high);
    low = ((value > job.threshold) & (value < low)) ? value : low;
    SURVRELIEF_UNROLL
    for (int a = 0; a < 3; ++a) {
      const auto words = load<Ints>(rows[a] + 4 * i);
      store(rows[a] + 4 * n_left, compress(left, words));
      store(spare[a] + 4 * (i - n_left), compress(left ^ ((1u << kWidth) - 1), words));
    }
    n_left += __builtin_popcount(left);
  }
  for (int k = 0; k < kWidth; ++k) {
    result.left_high = high[k] > result.left_high ? high[k] : result.left_high;
    result.right_low = low[k] < result.right_low ? low[k] : result.right_low;
  }
  result.has_missing = sign_bits(any_missing) != 0;
#endif
  for (; i < job.n; ++i) {
    const float value = job.values[job.rows.position[i]];
    const bool missing = value != value, is_low = value <= job.threshold;
    // Indexing, unlike a condition, cannot be compiled to a branch on the data.
    const float if_low[2] = {-kHuge, value}, if_high[2] = {value, kHuge};
    result.left_high = if_low[is_low] > result.left_high ? if_low[is_low] : result.left_high;
    result.right_low = if_high[is_low] < result.right_low ? if_high[is_low] : result.right_low;
    result.has_missing |= missing;
    SURVRELIEF_UNROLL
    for (int a = 0; a < 3; ++a) {
      const auto word = load<std::int32_t>(rows[a] + 4 * i);
      store(rows[a] + 4 * n_left, word);
      store(spare[a] + 4 * (i - n_left), word);
    }
    n_left += is_low | (missing & job.missing_left);
  }
  for (int a = 0; a < 3; ++a) __builtin_memcpy(rows[a] + 4 * n_left, spare[a], 4 * (i - n_left));
  result.n_left = static_cast<std::int32_t>(n_left);
  return result;
}

SURVRELIEF_INLINE Ints goes_left_by_level(const SweptSplit& split, Floats code) {
  const Ints is_level = (code >= 0) & (code < split.limit);
  const auto level = __builtin_convertvector((Floats)((Ints)code & is_level), Ints);
  const auto is_left = (Ints)(broadcast<Words>(split.left_levels) >> (Words)level) & 1;
  return is_level ? -is_left : broadcast<Ints>(-std::int32_t{split.missing_left});
}

void sweep_splits(const SweptSplit* splits, std::int64_t n, const float* values,
                  std::int32_t* node_of) {
  constexpr int kHeld = 4;  // Registers of rows.
  for (int first = 0; first < kSweptRows; first += kHeld * kWidth) {
    Ints nodes[kHeld] = {};
    for (const SweptSplit* split = splits; split < splits + n; ++split) {
      const float* column = values + std::int64_t{split->column} * kSweptRows + first;
      const auto left = broadcast<Ints>(split->left_child), right = left + 1;
      const auto move_rows = [&](const auto& child_of) {
        SURVRELIEF_UNROLL
        for (int r = 0; r < kHeld; ++r) {
          const Ints child = child_of(load<Floats>(column + r * kWidth));
          nodes[r] = nodes[r] == split->node ? child : nodes[r];
        }
      };
      if (split->is_nominal) {
        move_rows([&](Floats code) { return right + goes_left_by_level(*split, code); });
        continue;
      }
      const auto if_missing = broadcast<Ints>(split->left_child + !split->missing_left);
      move_rows([&](Floats x) { return x <= split->limit ? left : x == x ? right : if_missing; });
    }
    SURVRELIEF_UNROLL
    for (int r = 0; r < kHeld; ++r) store(node_of + first + r * kWidth, nodes[r]);
  }
}
