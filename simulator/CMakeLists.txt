collsim_library(simulator HOT COLD msccl mscclpp kernels mpi
                PUBLIC collsim::topology collsim::traces PRIVATE pugixml::pugixml)
collsim_embed(collsim_simulator profiles)
