// The log-rank scan, and the partition that follows it. Only kernels.cpp includes this.

/// Single-precision sums move to double this often, which bounds their error in a large node.
constexpr int kRowsPerFlush = 256;

/// Sixteen 128-bit registers cannot hold the sums of 16 cuts, so the narrowest build walks twice.
constexpr int kScanRegisters = kRegisters > 2 ? 2 : kRegisters;

template <bool HasMissing, bool CountDeaths>
SURVRELIEF_INLINE void scan_lanes(const ScanRows rows, const ScanColumn column,
                                  const CutLanes& cuts, int first_lane, CutSums& sums) {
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
      __builtin_prefetch(column.upcoming + column.offset[i]);
      const auto value = broadcast<Floats>(column.values[column.offset[i]]);
      SURVRELIEF_UNROLL
      for (int r = 0; r < R; ++r) {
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

void scan_cuts(const ScanRows& rows, const ScanColumn& column, const CutLanes& cuts,
               CutSums& sums) {
  SURVRELIEF_UNROLL
  for (int lane = 0; lane < kLanes; lane += kWidth / 2) {
    store(sums.score + lane, Doubles{});
    store(sums.variance + lane, Doubles{});
    store(sums.statistic + lane, Doubles{});
  }
  for (int lane = 0; lane < kLanes; lane += kScanRegisters * kWidth) {
    if (column.has_missing) {
      rows.min_deaths > 0 ? scan_lanes<true, true>(rows, column, cuts, lane, sums)
                          : scan_lanes<true, false>(rows, column, cuts, lane, sums);
    } else {
      rows.min_deaths > 0 ? scan_lanes<false, true>(rows, column, cuts, lane, sums)
                          : scan_lanes<false, false>(rows, column, cuts, lane, sums);
    }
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
    low = (value > job.threshold) & (value < low) ? value : low;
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
