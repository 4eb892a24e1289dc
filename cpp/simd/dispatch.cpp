#include "simd/dispatch.hpp"

#include <atomic>
#include <cstdlib>
#include <stdexcept>

namespace survrelief {

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels, avx512_popcount_kernels;

namespace {

struct InstructionSet {
  std::string name;
  const Kernels* kernels;
};

const std::vector<InstructionSet>& supported() {
  static const auto sets = [] {
    std::vector<InstructionSet> found{{"baseline", &baseline_kernels}};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) found.push_back({"avx2", &avx2_kernels});
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      const bool has_popcount = __builtin_cpu_supports("avx512vpopcntdq");
      found.push_back({"avx512", has_popcount ? &avx512_popcount_kernels : &avx512_kernels});
    }
#endif
    return found;
  }();
  return sets;
}

const InstructionSet& requested() {
  const char* name = std::getenv("SURVRELIEF_SIMD");
  if (name == nullptr || *name == '\0') return supported().back();
  std::string choices;
  for (const InstructionSet& set : supported()) {
    if (set.name == name) return set;
    choices += (choices.empty() ? "" : ", ") + set.name;
  }
  throw std::invalid_argument("SURVRELIEF_SIMD is '" + std::string(name) +
                              "', but this processor offers: " + choices + ".");
}

std::atomic<const Kernels*> selected{&baseline_kernels};

}  // namespace

std::vector<std::string> available_instruction_sets() {
  std::vector<std::string> names;
  for (const InstructionSet& set : supported()) names.push_back(set.name);
  return names;
}

std::string active_instruction_set() { return requested().name; }

const Kernels& kernels() { return *selected.load(std::memory_order_relaxed); }

void select_kernels() { selected = requested().kernels; }

}  // namespace survrelief
