#pragma once

#include "collsim/calibration/transit.hpp"
#include "collsim/report/report.hpp"
#include "collsim/workloads/training_plan.hpp"

namespace collsim {

/// `unchanged` is the same step without its what-ifs, if it has any.
Report report_step(const Step& step, const Step* unchanged = nullptr);

Report report_transit(const Step& step, const TransitComparison& comparison);

Report report_conversion(const Trace& trace, std::string_view format, const std::string& path);
Report report_generation(const ModelShape& model, const TrainingPlan& plan, const Trace& trace,
                         const std::string& path);

/// Chrome trace JSON, which Perfetto opens: each rank's predicted operations beside its measured
/// ones. Without a step, it has only the measured.
std::string write_timeline(const Trace& measured, const Step* step, Warnings& warnings);

/// A collective's name, "send" or "barrier".
inline std::string name_of(const TraceCall& call) {
  return std::string(call.kind == OperationKind::barrier ? "barrier" : name_of(call.collective));
}

inline Cell size_cell(const TraceCall& call) {
  return call.size ? Cell(*call.size) : Cell();
}

inline Cell microseconds_cell(std::optional<Seconds> time) {
  return time ? Cell(in_microseconds(*time)) : Cell();
}

}  // namespace collsim
