collsim_library(simulator HOT PUBLIC collsim::topology collsim::traces PRIVATE pugixml::pugixml)
collsim_embed(collsim_simulator profiles)
