#include "libraries/mpi/algorithm.hpp"

namespace collsim::mpi {

const NameTable<Algorithm>& algorithm_names() {
  using enum Algorithm;
  static const NameTable<Algorithm> names("MPI algorithm",
                                          {{"linear", linear},
                                           {"ring", ring},
                                           {"recursive_doubling", recursive_doubling},
                                           {"recursive_halving", recursive_halving},
                                           {"rabenseifner", rabenseifner},
                                           {"binomial", binomial},
                                           {"bruck", bruck},
                                           {"pairwise", pairwise},
                                           {"segmented_ring", segmented_ring},
                                           {"neighbor_exchange", neighbor_exchange},
                                           {"nonoverlapping", nonoverlapping},
                                           {"binary_tree", binary_tree},
                                           {"knomial", knomial},
                                           {"direct", linear},
                                           {"basic_linear", linear},
                                           {"chain", ring},
                                           {"halving_doubling", rabenseifner},
                                           {"butterfly", rabenseifner},
                                           {"scatter_allgather", rabenseifner},
                                           {"binomial_tree", binomial}});
  return names;
}

}  // namespace collsim::mpi
