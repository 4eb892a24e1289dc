#include "cox/partial_likelihood.hpp"

#include <cmath>

namespace survrelief {
namespace {

/// Keeps every risk set's total positive when coefficients diverge.
constexpr double kLowestLogRisk = -600;

/// The patients [begin, end) who share a time, and the risk of the events among them and of all
/// who are followed that long.
struct TiedTime {
  Index begin, end, n_events;
  double event_risk, total_risk;
};

struct RiskSets {
  RiskSets(const CoxState& state, const RunContext& run) : efron(state.efron) {
    const Index n = std::ssize(state.time);
    require(n > 0 && std::ssize(state.event) == n && std::ssize(state.predictor) == n,
            "time, event and predictor must have the same positive length.");
    const double largest = *std::max_element(state.predictor.begin(), state.predictor.end());
    log_risk.resize(n);
    risk.resize(n);
    parallel_blocks(run, n, 1 << 14, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        log_risk[i] = std::max(state.predictor[i] - largest, kLowestLogRisk);
        risk[i] = std::exp(log_risk[i]);
      }
    });
    double total = 0;
    for (Index end = n; end > 0;) {
      run.check_cancelled();
      TiedTime tie{end, end, 0, 0, 0};
      do {
        const Index i = --tie.begin;
        total += risk[i];
        tie.n_events += state.event[i];
        tie.event_risk += state.event[i] ? risk[i] : 0;
      } while (tie.begin > 0 && state.time[tie.begin - 1] == state.time[tie.begin]);
      tie.total_risk = total;
      n_events += tie.n_events;
      latest_first.push_back(tie);
      end = tie.begin;
    }
  }

  /// The share of the tied events' risk that has left the risk set at the k-th of them.
  double departed(const TiedTime& tie, Index k) const {
    return efron ? static_cast<double>(k) / static_cast<double>(tie.n_events) : 0.0;
  }
  double denominator(const TiedTime& tie, Index k) const {
    return tie.total_risk - departed(tie, k) * tie.event_risk;
  }

  bool efron;
  Index n_events = 0;
  Buffer<double> log_risk, risk;
  std::vector<TiedTime> latest_first;
};

}  // namespace

PartialLikelihood partial_likelihood(const CoxState& state, const RunContext& run) {
  const RiskSets sets(state, run);
  PartialLikelihood result{0, Buffer<double>(sets.risk.size())};
  double hazard = 0;
  for (auto tie = sets.latest_first.rbegin(); tie != sets.latest_first.rend(); ++tie) {
    run.check_cancelled();
    double hazard_of_events = hazard;
    for (Index k = 0; k < tie->n_events; ++k) {
      const double denominator = sets.denominator(*tie, k);
      result.log_likelihood -= std::log(denominator);
      hazard += 1 / denominator;
      hazard_of_events += (1 - sets.departed(*tie, k)) / denominator;
    }
    for (Index i = tie->begin; i < tie->end; ++i) {
      if (state.event[i]) result.log_likelihood += sets.log_risk[i];
      result.expected[i] = sets.risk[i] * (state.event[i] ? hazard_of_events : hazard);
    }
  }
  return result;
}

Buffer<double> risk_set_means(const CoxState& state, std::span<const double> x, Index n_cols,
                              const RunContext& run) {
  const RiskSets sets(state, run);
  require(std::ssize(x) == std::ssize(sets.risk) * n_cols, "x must have one row per patient.");
  Buffer<double> means(sets.n_events * n_cols);
  parallel_blocks(run, n_cols, 512, [&](Index first, Index last) {
    const Index width = last - first;
    std::vector<double> at_risk(width, 0.0), events(width, 0.0);
    double* mean = means.data() + first;
    Index written = 0;
    for (const TiedTime& tie : sets.latest_first) {
      for (Index i = tie.begin; i < tie.end; ++i) {
        run.check_cancelled();
        const double* row = x.data() + i * n_cols + first;
        double* sum = (state.event[i] ? events : at_risk).data();
        for (Index j = 0; j < width; ++j) sum[j] += sets.risk[i] * row[j];
      }
      if (tie.n_events == 0) continue;
      for (Index k = 0; k < tie.n_events; ++k, ++written) {
        const double staying = 1 - sets.departed(tie, k), scale = 1 / sets.denominator(tie, k);
        for (Index j = 0; j < width; ++j) {
          mean[written * n_cols + j] = (at_risk[j] + staying * events[j]) * scale;
        }
      }
      for (Index j = 0; j < width; ++j) at_risk[j] += std::exchange(events[j], 0.0);
    }
  });
  return means;
}

}  // namespace survrelief
