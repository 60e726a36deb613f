#pragma once

#include "options.hpp"

namespace collsim::cli {

void declare_predictions(CLI::App& app, Arguments& given);
void declare_calibrate(CLI::App& app, Arguments& given);
void declare_studies(CLI::App& app, Arguments& given);
void declare_replay(CLI::App& app, Arguments& given);
void declare_capture(CLI::App& app, Arguments& given);
void declare_topology(CLI::App& app, Arguments& given);
void declare_trace(CLI::App& app, Arguments& given);

Outcome simulate(const Arguments& arguments, Warnings& warnings);
Outcome sensitivity(const Arguments& arguments, Warnings& warnings);
Outcome compare(const Arguments& arguments, Warnings& warnings);
Outcome calibrate(const Arguments& arguments, Warnings& warnings);
Outcome diagnose(const Arguments& arguments, Warnings& warnings);
Outcome diff(const Arguments& arguments, Warnings& warnings);
Outcome list_topologies(const Arguments& arguments, Warnings& warnings);
Outcome show_topology(const Arguments& arguments, Warnings& warnings);
Outcome export_topology(const Arguments& arguments, Warnings& warnings);
Outcome import_topology(const Arguments& arguments, Warnings& warnings);

Outcome simulate_trace(const Arguments& arguments, Warnings& warnings);
Outcome compare_trace(const Arguments& arguments, Warnings& warnings);
Outcome show_trace(const Arguments& arguments, Warnings& warnings);
Outcome convert_trace(const Arguments& arguments, Warnings& warnings);
Outcome generate_trace(const Arguments& arguments, Warnings& warnings);

}  // namespace collsim::cli
