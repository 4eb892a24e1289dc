#pragma once

#include <deque>
#include <numeric>
#include <vector>

namespace survrelief {

/// Anderson's acceleration of a fixed-point iteration: the mix of the last few results whose steps
/// most nearly cancel.
class Anderson {
 public:
  using Vector = std::vector<double>;

  Vector extrapolate(const Vector& start, const Vector& result) {
    Vector step(result.size());
    for (std::size_t k = 0; k < step.size(); ++k) step[k] = result[k] - start[k];
    if (steps_.size() == kMemory) {
      steps_.pop_front();
      results_.pop_front();
    }
    steps_.push_back(std::move(step));
    results_.push_back(result);
    const Vector weights = cancelling_weights();
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    if (!(total > 0)) return result;
    Vector mix(result.size(), 0.0);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double share = weights[i] / total;
      for (std::size_t k = 0; k < mix.size(); ++k) mix[k] += share * results_[i][k];
    }
    return mix;
  }

 private:
  static constexpr std::size_t kMemory = 6;

  /// Solves G w = 1 by elimination, for the steps' inner products G.
  Vector cancelling_weights() const {
    const std::size_t m = steps_.size();
    double gram[kMemory][kMemory];
    for (std::size_t i = 0; i < m; ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        gram[i][j] = gram[j][i] =
            std::inner_product(steps_[i].begin(), steps_[i].end(), steps_[j].begin(), 0.0);
      }
      gram[i][i] *= 1 + 1e-8;
    }
    Vector weights(m, 1.0);
    for (std::size_t pivot = 0; pivot < m; ++pivot) {
      for (std::size_t i = 0; i < m; ++i) {
        if (i == pivot) continue;
        const double factor = gram[i][pivot] / gram[pivot][pivot];
        for (std::size_t j = 0; j < m; ++j) gram[i][j] -= factor * gram[pivot][j];
        weights[i] -= factor * weights[pivot];
      }
    }
    for (std::size_t i = 0; i < m; ++i) weights[i] /= gram[i][i];
    return weights;
  }

  std::deque<Vector> steps_, results_;
};

}  // namespace survrelief
