function(costd_configure_target name)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # These misfire inside the standard library once it is inlined.
    set(noisy_gcc_warnings -Wno-dangling-reference -Wno-free-nonheap-object -Wno-array-bounds
                           -Wno-stringop-overflow -Wno-stringop-overread -Wno-maybe-uninitialized)
    # This one takes a file of a batch for a header.
    list(APPEND noisy_gcc_warnings -Wno-subobject-linkage)
  endif()
  # Designated initialisers leave fields at their defaults on purpose.
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                         ${noisy_gcc_warnings})
endfunction()

# Most of a file's time goes to its headers, so files are compiled, and linted, ten at a time.
function(costd_compile_in_batches name)
  set_target_properties(${name} PROPERTIES
    UNITY_BUILD ${COSTD_UNITY} UNITY_BUILD_BATCH_SIZE 10 UNITY_BUILD_RELOCATABLE ON)
endfunction()

# costd_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...])
function(costd_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  costd_configure_target(${name})
  costd_compile_in_batches(${name})
endfunction()

# costd_executable(NAME SOURCES ... LINK ...)
function(costd_executable name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  # The loader looks each symbol up in a hundred libraries, in this order, and most are in these.
  target_link_options(${name} PRIVATE LINKER:--as-needed -lstdc++ -lc)
  # So that LD_LIBRARY_PATH, as a conda environment sets it, cannot put older libraries first.
  target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
  costd_configure_target(${name})
  costd_compile_in_batches(${name})
endfunction()

# Baseline, AVX2 and AVX-512, picked at run time. The variants between add only compile time.
function(costd_dispatch_on_isa name)
  target_compile_definitions(${name} PRIVATE
    "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")
  # Such a file includes itself once for each.
  get_target_property(sources ${name} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} dispatches REGEX "hwy/foreach_target.h")
    if(dispatches)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()

# costd_embed(TARGET FILE CONSTANT): the header FILE.h holds the file's text as embedded::CONSTANT.
function(costd_embed target file constant)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${file}.h @ONLY CONTENT
       "namespace embedded {\nconstexpr const char* @constant@ = R\"text(@text@)text\";\n}\n")
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()

# costd_proto_library(NAME [GRPC] PROTOS ... [LINK ...]), with paths relative to proto/.
function(costd_proto_library name)
  cmake_parse_arguments(arg "GRPC" "" "PROTOS;LINK" ${ARGN})
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  add_library(${name} STATIC)
  target_include_directories(${name} SYSTEM PUBLIC ${out})
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf ${arg_LINK})
  set(common TARGET ${name} PROTOS ${arg_PROTOS} IMPORT_DIRS ${PROJECT_SOURCE_DIR}/proto
             PROTOC_OUT_DIR ${out})
  protobuf_generate(${common})
  if(arg_GRPC)
    protobuf_generate(${common} LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
                      PLUGIN "protoc-gen-grpc=\$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
    target_link_libraries(${name} PUBLIC gRPC::grpc++)
  endif()
endfunction()
