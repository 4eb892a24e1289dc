#include "relief/irelief.hpp"

#include <cmath>
#include <limits>

#include "relief/margins.hpp"

namespace survrelief {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Quad = float __attribute__((vector_size(16)));

Quad quad_at(const float* values) { return Quad{values[0], values[1], values[2], values[3]}; }

/// A row's kernel over its misses (side 0) and its hits (side 1). Subtracting the nearest distance
/// keeps every exponent at or below 0, whatever sigma is.
struct Kernel {
  double nearest[2] = {kInfinity, kInfinity};
  double factor[2] = {0, 0};  ///< Normalises each side, and is negative for hits.
};

/// Up to `Margins::kFits` consecutive fits, iterated side by side.
template <class Margins>
class Batch {
  static constexpr int Fits = Margins::kFits;

 public:
  Batch(const Panels& x, const IReliefData& data, const IReliefOptions& options, Index first_fit,
        IReliefFits& out, const RunContext& run)
      : x_(x),
        data_(data),
        options_(options),
        run_(run),
        out_(out),
        first_fit_(first_fit),
        n_(x.n_rows()),
        n_cols_(x.n_cols()),
        n_features_(std::ssize(out.weights) / std::ssize(out.n_iter)),
        scaling_(n_cols_ * Fits),
        listed_(n_cols_),
        next_(n_features_),
        fill_(n_cols_ * Fits, 0.0f),
        distances_(x) {
    for (int f = 0; f < Fits && first_fit + f < std::ssize(out.n_iter); ++f) running_.push_back(f);
  }

  void solve(const Margins& summer) {
    for (const int f : running_) prepare(f);
    Buffer<float> coefficients(pair_index(n_, 0) * Fits, 0.0f), margins(n_cols_ * Fits);
    for (Index iteration = 0; iteration < options_.max_iter && !running_.empty(); ++iteration) {
      for (const int f : running_) {
        distances_.compute(weighted_columns(f), run_);
        weigh_pairs(f, coefficients);
      }
      summer.compute(coefficients.data(), fill_.data(), margins.data(), run_);
      std::erase_if(running_, [&](int f) { return update(f, margins); });
    }
  }

 private:
  bool trains_on(int f, Index row) const { return data_.is_training[(first_fit_ + f) * n_ + row]; }
  std::span<double> weights(int f) {
    return std::span(out_.weights).subspan((first_fit_ + f) * n_features_, n_features_);
  }

  void prepare(int f) {
    constexpr float kHuge = std::numeric_limits<float>::infinity();
    // Adding NaN hides a held-out row, as if it were missing.
    std::vector<float> veil(x_.size() * kLanes, std::numeric_limits<float>::quiet_NaN());
    for (Index row = 0; row < n_; ++row) {
      if (trains_on(f, row)) veil[row] = 0;
    }
    parallel_blocks(run_, n_cols_, 256, [&](Index first, Index last) {
      for (Index col = first; col < last; ++col) {
        Quad low = Quad{} + kHuge, high = -low, count = {}, sum = {};
        for (Index row = 0; row < std::ssize(veil); row += 4) {
          const Quad value =
              quad_at(x_[row / kLanes] + col * kLanes + row % kLanes) + quad_at(&veil[row]);
          low = value < low ? value : low;
          high = value > high ? value : high;
          count += value == value ? Quad{} + 1 : Quad{};
          sum += value == value ? value : Quad{};
        }
        const float lowest = std::min({low[0], low[1], low[2], low[3]});
        const float range = std::max({high[0], high[1], high[2], high[3]}) - lowest;
        if (!(range > 1e-25f)) continue;
        const float mean =
            (sum[0] + sum[1] + sum[2] + sum[3]) / (count[0] + count[1] + count[2] + count[3]);
        // Two different levels differ in two indicators.
        scaling_[f * n_cols_ + col] = {static_cast<std::int32_t>(col), mean, lowest,
                                       data_.is_indicator[col] ? 0.5f : 1 / range};
        fill_[col * Fits + f] = mean;
      }
    });
    for (Index col = 0; col < n_cols_; ++col) {
      if (scaling_[f * n_cols_ + col].factor > 0) weights(f)[data_.feature_of_column[col]] = 1;
    }
    normalise(weights(f));
  }

  std::span<const ScaledColumn> weighted_columns(int f) {
    const auto weight = weights(f);
    Index n_listed = 0;
    for (Index col = 0; col < n_cols_; ++col) {
      const ScaledColumn& column = scaling_[f * n_cols_ + col];
      const float factor = column.factor * static_cast<float>(weight[data_.feature_of_column[col]]);
      listed_[n_listed] = column;
      listed_[n_listed].factor = factor * WeightedDistances::kUnit;
      n_listed += factor > 0;
    }
    return std::span(listed_).first(n_listed);
  }

  static bool normalise(std::span<double> vector) {
    const double length =
        std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
    if (length == 0) return false;
    for (double& value : vector) value *= 1 / length;
    return true;
  }

  Kernel kernel_of(int f, Index row) {
    Kernel kernel;
    const auto for_each_other = [&](const auto& visit) {
      for (Index other = 0; other < n_; ++other) {
        if (other != row && trains_on(f, other)) {
          visit(data_.labels[other] == data_.labels[row], distances_(row, other));
        }
      }
    };
    double total[2] = {0, 0};
    for_each_other(
        [&](bool side, double d) { kernel.nearest[side] = std::min(kernel.nearest[side], d); });
    for_each_other([&](bool side, double d) {
      total[side] += std::exp((kernel.nearest[side] - d) / options_.sigma);
    });
    if (total[0] == 0 || total[1] == 0) return kernel;  // No hit or no miss: the row has no margin.
    double trust = 1;
    if (options_.outlier_term) {
      trust = 1 / (1 + total[0] / total[1] *
                           std::exp((kernel.nearest[1] - kernel.nearest[0]) / options_.sigma));
    }
    kernel.factor[0] = trust / total[0];
    kernel.factor[1] = -trust / total[1];
    return kernel;
  }

  /// Each pair's coefficient: the probabilities that either row is the other's nearest miss, or
  /// minus those for the nearest hit.
  void weigh_pairs(int f, Buffer<float>& coefficients) {
    std::vector<Kernel> kernels(n_);
    parallel_blocks(run_, n_, kLanes, [&](Index first, Index last) {
      for (Index row = first; row < last; ++row) {
        if (trains_on(f, row)) kernels[row] = kernel_of(f, row);
      }
    });
    parallel_for(run_, n_, [&](Index a) {
      for (Index b = 0; b < a && trains_on(f, a); ++b) {
        if (!trains_on(f, b)) continue;
        const bool side = data_.labels[a] == data_.labels[b];
        double sum = 0;
        for (const Kernel* kernel : {&kernels[a], &kernels[b]}) {
          sum += kernel->factor[side] *
                 std::exp((kernel->nearest[side] - distances_(a, b)) / options_.sigma);
        }
        // Subnormal products would stall the processor, for no visible gain.
        coefficients[pair_index(a, b) * Fits + f] =
            std::abs(sum) < 1e-20 ? 0.0f : static_cast<float>(sum);
      }
    });
  }

  /// The new weights are the positive part of the margins, at unit length. Returns whether to stop.
  bool update(int f, const Buffer<float>& margins) {
    const std::span next(next_);
    std::ranges::fill(next, 0.0);
    for (Index col = 0; col < n_cols_; ++col) {
      next[data_.feature_of_column[col]] +=
          margins[col * Fits + f] * scaling_[f * n_cols_ + col].factor;
    }
    for (double& value : next) value = (value + std::abs(value)) / 2;
    const bool has_margin = normalise(next);
    double squared_step = 0;
    const auto current = weights(f);
    for (Index j = 0; j < n_features_; ++j) {
      const double step = next[j] - std::exchange(current[j], next[j]);
      squared_step += step * step;
    }
    ++out_.n_iter[first_fit_ + f];
    out_.converged[first_fit_ + f] = has_margin && std::sqrt(squared_step) < options_.tol;
    return !has_margin || out_.converged[first_fit_ + f];
  }

  const Panels& x_;
  const IReliefData& data_;
  const IReliefOptions& options_;
  const RunContext run_;
  IReliefFits& out_;
  Index first_fit_, n_, n_cols_, n_features_;
  std::vector<int> running_;
  std::vector<ScaledColumn> scaling_;  ///< By fit, then column; a constant column's factor is 0.
  std::vector<ScaledColumn> listed_;
  std::vector<double> next_;
  Buffer<float> fill_;
  WeightedDistances distances_;
};

}  // namespace

IReliefFits irelief(const IReliefData& data, const IReliefOptions& options, const RunContext& run) {
  const Index n = data.x.n_rows, n_cols = data.x.n_cols;
  require(n > 0 && n_cols > 0 && std::ssize(data.labels) == n && !data.is_training.empty() &&
              std::ssize(data.is_training) % n == 0 &&
              std::ssize(data.feature_of_column) == n_cols &&
              std::ssize(data.is_indicator) == n_cols,
          "The labels, the training rows and the column descriptions must match x.");
  const auto [lowest, highest] = std::ranges::minmax(data.feature_of_column);
  require(lowest >= 0 && highest < n_cols && options.sigma > 0,
          "An I-RELIEF argument is out of range.");
  const Index n_fits = std::ssize(data.is_training) / n;
  IReliefFits fits{Buffer<double>(n_fits * (highest + 1), 0.0), Buffer<std::int32_t>(n_fits, 0),
                   Buffer<std::uint8_t>(n_fits, 0)};
  const Panels x(data.x, run);
  const auto solve_with = [&]<class Margins>(const Margins& margins) {
    const Index n_batches = ceil_div(n_fits, Margins::kFits);
    const bool has_batch_per_thread = Margins::kFits > 1 && n_batches >= 2 * run.n_threads;
    const RunContext inner = has_batch_per_thread ? run.serial() : run;
    parallel_for(has_batch_per_thread ? run : run.serial(), n_batches, [&](Index b) {
      Batch<Margins>(x, data, options, b * Margins::kFits, fits, inner).solve(margins);
    });
  };
  // The tables repay their cost over several fits and many columns.
  if (n_fits > 2 && n_cols >= 64 && TabulatedMargins::bytes_needed(n, n_cols) <= 400 << 20) {
    solve_with(TabulatedMargins(x, run));
  } else {
    solve_with(DirectMargins(x));
  }
  return fits;
}

}  // namespace survrelief
