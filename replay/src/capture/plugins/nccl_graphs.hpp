// Keeps capture from slowing CUDA graphs.
//
// While the plugin asks for channel events, NCCL puts a host callback before each kernel that a
// graph captures. It reads the mask of events before it tells the plugin of a call, so the plugin
// stands in for cudaStreamBeginCapture and clears the bit there. Once a call has gone without, the
// bit stays clear: the host counts that call once and the GPU at each replay, so NCCL's proxy could
// wait for ever for a later call's times.
#pragma once

namespace collsim::capture::nccl {

/// Sets NCCL's mask, which is one for the process, for this version of the interface.
void ask_for_events(int* mask, int interface);

/// Whether NCCL is asked for calls' times now.
bool times_calls();
/// Whether the user has asked for that even in graphs.
bool times_graphs();

/// From interface 5, for each call of NCCL's API.
void note_api_call(bool is_for_graph);

/// Whether this thread is capturing a graph.
bool is_capturing_graph();

}  // namespace collsim::capture::nccl
