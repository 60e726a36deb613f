#pragma once

#include "matching/exchanges.hpp"
#include "matching/remarks.hpp"

namespace collsim::traces {

/// Makes every recorded member take part in every call. A call that ran outside some member's
/// window becomes compute of its measured length. Any other that a member lacks was lost from its
/// record, and is put back. `clocks` is what `align_clocks` returned.
void mend_missing_records(Trace& trace, std::span<const Exchange> exchanges,
                          std::span<const int> clocks, Remarks& remarks);

}  // namespace collsim::traces
