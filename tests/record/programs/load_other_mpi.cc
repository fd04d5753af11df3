// Loads a library outside the global scope, and exits with what its RunJob returns.
#include <dlfcn.h>

int main(int /*argc*/, char** argv) {
  return reinterpret_cast<int (*)()>(dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "RunJob"))();
}
