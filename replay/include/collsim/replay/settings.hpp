#pragma once

#include "collsim/replay/plan/plan.hpp"
#include "collsim/replay/result.hpp"

namespace collsim::replay {

/// Makes the backend's library obey `--algorithm`, `--protocol` and `--channels`, or refuses them.
/// Empty and 0 leave the choice to the library.
void force_choices(JobOptions& options, const std::string& algorithm, const std::string& protocol,
                   int channels);

/// Refuses a forced choice that cannot run the collective, or any call of the plan.
void check_forced_choices(const JobOptions& options, Collective collective);
void check_forced_choices(const JobOptions& options, const Plan& plan);

/// Refuses what this job's release or hosts rule out, and says where NCCL runs otherwise than
/// asked.
void check_settings_suit_job(const JobOptions& options, const JobShape& job, Warnings& warnings);

/// Says where Open MPI runs another algorithm in place of the forced one.
void check_settings_suit_plan(const JobShape& job, const Plan& plan, Warnings& warnings);

/// Those of the job's settings that a prediction of it must follow.
std::map<std::string, std::string> settings_to_predict(const JobShape& job);

/// Whether each GPU ran its calls one after another, whatever their streams.
bool chains_calls(const JobShape& job);

/// The algorithm that Open MPI's settings force for a collective, by `--algorithm`'s name for it.
/// Empty if they force none.
std::string forced_mpi_algorithm(const JobShape& job, Collective collective);

}  // namespace collsim::replay
