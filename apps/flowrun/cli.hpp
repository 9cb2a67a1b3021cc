#pragma once

#include "apps/flowrun/arguments.hpp"
#include "apps/lib/registry.hpp"
#include "runtime/engine/session.hpp"

namespace flowrun {

// The whole `flowrun` command, on the given GPUs. Returns its exit status.
int run_command_line(int argc, char** argv, const Platform& platform,
                     const Registry& registry = builtin_ops());

// Runs a job as a command does: with signals, MPI, progress, and the report and trace if they were
// asked for.
void run_job(Session& session, const JobSource& source, const Arguments& arguments);

// Prints what `command` throws.
int exit_status_of(const std::function<void()>& command);

}  // namespace flowrun
