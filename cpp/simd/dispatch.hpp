#pragma once

#include <string>
#include <vector>

#include "simd/kernels.hpp"

namespace survrelief {

/// The instruction sets that this processor can run, slowest first.
std::vector<std::string> available_instruction_sets();

/// The one named by SURVRELIEF_SIMD, or else the fastest. Throws if the name cannot be honoured.
std::string active_instruction_set();

/// The active instruction set's kernels.
const Kernels& kernels();

/// Reads SURVRELIEF_SIMD again. The environment is not safe to read from a worker thread, so the
/// caller's thread does this before each job.
void select_kernels();

}  // namespace survrelief
