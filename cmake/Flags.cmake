# Compiler flags for the whole project.

# More costs build time and gains little outside the kernels and the checks, which ask for it themselves.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

# Options are structs with designated initialisers, which leave fields out on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(TEMPER_WERROR)
  add_compile_options(-Werror)
endif()

# g++ would otherwise stop to collect its garbage many times in each batch. The largest then takes about 2 GB.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=2000000>)

# The command and the shared libraries are made of the same objects. Nothing stands in for their functions.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition $<$<COMPILE_LANGUAGE:CXX>:-fvisibility-inlines-hidden>)

if(TEMPER_X86 AND NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(TEMPER_X86 OFF)
  message(STATUS "Not an x86-64 processor: the x86 and Eigen kernels are left out")
endif()
add_compile_definitions(TEMPER_X86=$<BOOL:${TEMPER_X86}>)
include(cmake/KernelFlags.cmake)

if(TEMPER_FUZZ)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link,float-cast-overflow)
endif()
if(TEMPER_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")
  list(APPEND TEMPER_KERNEL_FLAGS -O1)
  add_compile_options(-fsanitize=${TEMPER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TEMPER_SANITIZE})
else()
  list(APPEND TEMPER_KERNEL_FLAGS $<$<CONFIG:Release>:-O3>)
endif()
