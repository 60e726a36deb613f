#pragma once

namespace collsim::capture {

/// The job's own library that has this function, or null. It finds one that was opened privately,
/// which RTLD_NEXT would miss. Any function serves that no plugin or other tool stands in for.
void* library_with(const char* function);

}  // namespace collsim::capture
