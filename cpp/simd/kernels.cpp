// Compiled once per instruction set. Everything but the table has internal linkage.
#include "simd/kernels.hpp"

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace survrelief {
namespace {

#include "simd/lanes.hpp"

#include "simd/code_kernels.hpp"
#include "simd/forest_kernels.hpp"
#include "simd/irelief_kernels.hpp"
#include "simd/relief_kernels.hpp"
#include "simd/rounded_kernels.hpp"
#include "simd/vector_kernels.hpp"

}  // namespace

extern const Kernels SURVRELIEF_KERNELS;
const Kernels SURVRELIEF_KERNELS{scan_cuts,
                                 scan_four_columns,
                                 partition_rows,
                                 sweep_splits,
                                 sum_minima,
                                 count_mismatches,
                                 sum_differences<Doubles, double>,
                                 sum_differences<Floats, float>,
                                 sum_coarse_minima,
                                 add_rounding_gaps,
                                 code_strip,
                                 add_byte_distances,
                                 sum_weighted_minima,
                                 round_column,
                                 add_panel_products,
                                 add_code_sums,
                                 scale_panel,
                                 sum_margins,
                                 look_up_margins,
                                 move_to_fill,
                                 score_places,
                                 dot,
                                 add_multiple,
                                 standardize,
                                 round_to_bytes,
                                 dot_bytes,
                                 add_weighted_rows,
                                 add_to_moments<float>,
                                 add_to_moments<double>};

}  // namespace survrelief
