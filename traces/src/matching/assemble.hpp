#pragma once

#include "collsim/traces/readers/recording.hpp"
#include "matching/remarks.hpp"

namespace collsim::traces {

struct RecordedFile {
  std::string path;
  Recording recording;
};

/// Makes one valid trace of a job's files. Its notes take in `remarks`.
Trace assemble_trace(std::vector<RecordedFile> files, Remarks& remarks);

/// Fills in sizes that `files` lack, from another account of the same ranks' calls.
void borrow_sizes(std::vector<RecordedFile>& files, const std::vector<RecordedFile>& others,
                  Remarks& remarks);

/// Whether some call's size is not recorded.
bool lacks_sizes(const RecordedFile& file);

}  // namespace collsim::traces
