#include "collsim/api/api.hpp"
#include "collsim/core/text.hpp"
#include "outputs.hpp"

namespace collsim::api {

Capture run(const CaptureRequest& request, Warnings& warnings) {
  check_outputs(request);
  collsim::CaptureRequest own = request.capture;
  own.output_goes_to_errors = request.json || request.csv;
  if (is_launched_rank()) become_captured(own);
  Capture capture = run_captured(own, warnings);
  if (capture.status == 0) return capture;
  throw RuntimeFailure(fmt::format(
      "{} ended with status {}{}", quote(own.command.front()), capture.status,
      capture.logs.empty() ? "" : fmt::format(". What it had recorded is in {}", own.folder)));
}

}  // namespace collsim::api
