#[=======================================================================[.rst:
CompilerOpt
-----------

Builds targets with a compiler-opt policy::

  find_package(CompilerOpt REQUIRED)
  compiler_opt_apply(<target> [POLICY <file>] [MEASURE] [DECISIONS <kinds>])

The target, and every static or object library of the project that is linked
into it, is compiled with the policy. If lld links the target, it gets the
policy too, for LTO. Without ``POLICY`` the shipped policy serves.
``MEASURE`` adds the measuring inliner, as ``compiler-opt flags --measure`` does.
``DECISIONS inlining`` or ``DECISIONS passes`` leaves the other kind to clang.

The options and scripts of each link that takes that code are read, so that the
policy leaves to clang what a link redirects or puts in another memory.

A change of the policy file makes the next build compile those targets again.
Any error stops the configuration.

``COMPILER_OPT_EXECUTABLE``
  The ``compiler-opt`` program, if it is not on the ``PATH``.
#]=======================================================================]

if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "compiler-opt needs CMake 3.19 or newer, not ${CMAKE_VERSION}.")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.19...3.25)
include("${CMAKE_CURRENT_LIST_DIR}/CompilerOptLinks.cmake")

find_program(COMPILER_OPT_EXECUTABLE compiler-opt
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" NO_CMAKE_FIND_ROOT_PATH REQUIRED)

function(compiler_opt_apply target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "MEASURE" "POLICY;DECISIONS" "")
  # An empty variable after POLICY must not select the shipped policy.
  if(DEFINED arg_UNPARSED_ARGUMENTS OR ("POLICY" IN_LIST ARGN AND "${arg_POLICY}" STREQUAL ""))
    message(FATAL_ERROR
      "Write compiler_opt_apply(<target> [POLICY <file>] [MEASURE] [DECISIONS <kinds>]).")
  endif()
  if(NOT TARGET "${target}")
    message(FATAL_ERROR "compiler_opt_apply: there is no target `${target}`. Add it first.")
  endif()
  set(choices "")
  if(arg_MEASURE)
    list(APPEND choices --measure)
  endif()
  if("DECISIONS" IN_LIST ARGN)
    list(APPEND choices "--decisions=${arg_DECISIONS}")
  endif()
  if(DEFINED arg_POLICY)
    get_filename_component(policy "${arg_POLICY}" ABSOLUTE)
    if(EXISTS "${policy}/policy.json")
      string(APPEND policy "/policy.json")
    elseif(NOT EXISTS "${policy}")
      message(FATAL_ERROR "compiler_opt_apply: ${policy} does not exist. Check the path.")
    endif()
    list(APPEND choices --policy "${policy}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${policy}")
  endif()
  # The compilers are those of this directory, but libraries may still be added to the target.
  foreach(language C CXX)
    separate_arguments(rest UNIX_COMMAND "${CMAKE_${language}_COMPILER_ARG1}")
    set_property(GLOBAL PROPERTY "_compiler_opt_${target}_${language}"
      ${CMAKE_${language}_COMPILER} ${rest})
    foreach(fact _ID _TARGET _VERSION)
      set_property(GLOBAL PROPERTY "_compiler_opt_${target}_${language}${fact}"
        "${CMAKE_${language}_COMPILER${fact}}")
    endforeach()
  endforeach()
  set_property(GLOBAL APPEND PROPERTY _compiler_opt_targets "${target}")
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
    CALL _compiler_opt_apply [==[${target}]==] [==[${choices}]==])")
endfunction()

# Sets `result` to the values of some properties of some targets, as one list.
function(_compiler_opt_properties result targets)
  set(values "")
  foreach(target IN LISTS targets)
    foreach(name IN LISTS ARGN)
      get_property(value TARGET "${target}" PROPERTY "${name}")
      list(APPEND values ${value})
    endforeach()
  endforeach()
  set("${result}" "${values}" PARENT_SCOPE)
endfunction()

# Sets `result` to the target and the libraries whose code or options end up in it. One that a
# generator expression names counts in every configuration.
function(_compiler_opt_parts result root)
  set(parts "")
  set(queue "${root}")
  while(NOT "${queue}" STREQUAL "")
    list(POP_FRONT queue target)
    if(NOT TARGET "${target}")
      continue()
    endif()
    get_property(real TARGET "${target}" PROPERTY ALIASED_TARGET)
    if(real)
      set(target "${real}")
    endif()
    get_property(type TARGET "${target}" PROPERTY TYPE)
    if(target IN_LIST parts OR (parts AND NOT type MATCHES "^(STATIC|OBJECT|INTERFACE)_"))
      continue()
    endif()
    list(APPEND parts "${target}")
    _compiler_opt_properties(named "${target}" LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
    _compiler_opt_properties(sources "${target}" SOURCES INTERFACE_SOURCES)
    string(REGEX MATCHALL "TARGET_OBJECTS:[^>]+" objects "${sources}")
    string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" names "${named};${objects}")
    list(APPEND queue ${names})
  endwhile()
  set("${result}" "${parts}" PARENT_SCOPE)
endfunction()

# Sets `result` to what `compiler-opt flags` prints, and `warning` to what else it says.
function(_compiler_opt_flag result warning compiler)
  set(folder "${CMAKE_BINARY_DIR}/CMakeFiles/compiler-opt")
  set(words flags --out "${folder}" --cmake_links "${folder}/links.txt" ${ARGN})
  execute_process(COMMAND "${COMPILER_OPT_EXECUTABLE}" ${words} -- ${compiler}
    RESULT_VARIABLE status OUTPUT_VARIABLE flag ERROR_VARIABLE said
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "`${COMPILER_OPT_EXECUTABLE} flags` failed (${status}):\n ${said}")
  endif()
  string(REGEX MATCHALL "Warning: [^\n]*" said "${said}")
  set("${result}" "${flag}" PARENT_SCOPE)
  set("${warning}" "${said}" PARENT_SCOPE)
endfunction()

# Sets `result` to the value of a variable in the directory that defines `target`.
function(_compiler_opt_variable result target name)
  get_property(directory TARGET "${target}" PROPERTY SOURCE_DIR)
  get_directory_property(value DIRECTORY "${directory}" DEFINITION "${name}")
  set("${result}" "${value}" PARENT_SCOPE)
endfunction()

# Sets `result` to `text` as a generator expression must spell it.
function(_compiler_opt_escape result text)
  string(REPLACE ">" "$<ANGLE-R>" text "${text}")
  string(REPLACE "," "$<COMMA>" text "${text}")
  set("${result}" "${text}" PARENT_SCOPE)
endfunction()

# Sets `result` to the link flag if the linker that `words` select can load it, and otherwise to
# nothing, as other linkers would reject it. `warning` is what to say if the link is with LTO.
function(_compiler_opt_link_flag result warning name target language choices words is_lto)
  get_property(compiler GLOBAL PROPERTY "_compiler_opt_${name}_${language}")
  execute_process(COMMAND ${compiler} ${words} -nostdlib -Wl,--version
    OUTPUT_VARIABLE banner ERROR_QUIET)
  get_property(version GLOBAL PROPERTY "_compiler_opt_${name}_${language}_VERSION")
  string(REGEX MATCH "^[0-9]+" major "${version}")
  _compiler_opt_variable(rule "${target}" "CMAKE_${language}_LINK_EXECUTABLE")
  set(flag "")
  if(banner MATCHES "LLD ${major}\\..*GNU linkers" AND rule MATCHES "_COMPILER>")
    _compiler_opt_flag(flag said "${compiler}" ${choices} --link)
    # CMake spoils some characters in a link option, so the build folder's name is left out.
    _compiler_opt_link_directory(directory "${target}")
    file(RELATIVE_PATH near "${directory}" "${CMAKE_BINARY_DIR}/CMakeFiles")
    string(REPLACE "${CMAKE_BINARY_DIR}/CMakeFiles" "${near}" flag "${flag}")
  elseif(is_lto AND banner MATCHES "LLD ${major}\\." AND words MATCHES "--target=wasm")
    _compiler_opt_flag(flag said "${compiler}" ${choices} --link --wasm)
  else()
    set(said "the LTO link keeps clang's own inlining, since only ld.lld ${major}, run by \
the compiler, can load the policy. Add -fuse-ld=lld to the target's link options.")
  endif()
  _compiler_opt_escape(flag "${flag}")
  set("${result}" "${flag}" PARENT_SCOPE)
  set("${warning}" "${said}" PARENT_SCOPE)
endfunction()

# Gives the link flag to `target` in each configuration in which lld links it. Generator
# expressions may choose the linker, so each choice that they name is tried, and CMake picks one.
function(_compiler_opt_link name parts language choices)
  list(GET parts 0 target)
  get_property(type TARGET "${target}" PROPERTY TYPE)
  if(NOT type MATCHES "^(EXE|SHARED|MODULE)")
    return()
  endif()
  _compiler_opt_properties(options "${parts}" COMPILE_OPTIONS INTERFACE_COMPILE_OPTIONS)
  _compiler_opt_configurations(configurations)
  set(warnings "")
  foreach(config IN LISTS configurations)
    _compiler_opt_link_options(items "${name}" "${parts}" "${language}" "${config}")
    _compiler_opt_plain(words "${items}")
    _compiler_opt_properties(optimised "${parts}"
      INTERPROCEDURAL_OPTIMIZATION "INTERPROCEDURAL_OPTIMIZATION_${config}")
    set(is_lto FALSE)
    if("${words};${options}" MATCHES "-flto" OR optimised MATCHES "ON|TRUE|YES|1")
      set(is_lto TRUE)
    endif()
    set(linkers "${words}")
    list(FILTER linkers INCLUDE REGEX "^(-fuse-ld|--ld-path)=")
    list(REMOVE_DUPLICATES linkers)
    string(REGEX REPLACE "(^|;)(-target|--config);" "\\1\\2=" words "${words}")
    string(REGEX REPLACE "(^|;)-target=" "\\1--target=" words "${words}")
    list(FILTER words INCLUDE REGEX "^(--target=|--config=|-B.)")

    # The last --ld-path counts, or else the last -fuse-ld. A bar marks the end of their list.
    _compiler_opt_expressions(items "${items}" "(-fuse-ld|--ld-path)=")
    set_property(TARGET "${target}" PROPERTY "_compiler_opt_linkers_${config}" "${items}")
    set(all "$<TARGET_PROPERTY:${target},_compiler_opt_linkers_${config}>")
    set(all "$<TARGET_GENEX_EVAL:${target},${all}>")
    set(paths "$<FILTER:${all},INCLUDE,^--ld-path=>")
    set(chosen "$<IF:$<BOOL:${paths}>,${paths},$<FILTER:${all},INCLUDE,^-fuse-ld=>>|")
    set(is_now "$<OR:$<STREQUAL:$<CONFIG>,>,$<CONFIG:${config}>>")
    set(is_served FALSE)
    set(tries ${linkers})
    if(NOT linkers OR items MATCHES "\\$<")
      list(PREPEND tries -Qunused-arguments) # Stands for the default linker.
    endif()
    foreach(linker IN LISTS tries)
      string(MD5 key "${words};${linker};${is_lto}")
      if(NOT DEFINED "flag_${key}")
        _compiler_opt_link_flag("flag_${key}" "warning_${key}" "${name}" "${target}"
          "${language}" "${choices}" "${words};${linker}" "${is_lto}")
      endif()
      if(NOT "${flag_${key}}" STREQUAL "")
        string(REPLACE -Qunused-arguments "" linker "${linker}")
        _compiler_opt_escape(linker "${linker}")
        set_property(TARGET "${target}" APPEND PROPERTY LINK_OPTIONS
          "$<$<AND:${is_now},$<IN_LIST:${linker}|,${chosen}>>:${flag_${key}}>")
      endif()
      # Where an expression chooses, nobody knows here whether LTO meets the other linker.
      if(NOT "${flag_${key}}" STREQUAL "" OR NOT is_served OR NOT items MATCHES "\\$<")
        set(warning "${warning_${key}}")
      endif()
      if(NOT "${flag_${key}}" STREQUAL "")
        set(is_served TRUE)
      endif()
    endforeach()
    if(is_lto AND warning AND NOT warning IN_LIST warnings)
      list(APPEND warnings "${warning}")
      message(WARNING "compiler-opt, for ${target}: ${warning}")
    endif()
  endforeach()
endfunction()

function(_compiler_opt_apply name choices)
  _compiler_opt_parts(parts "${name}")
  set(compiled "")
  foreach(part IN LISTS parts)
    get_property(type TARGET "${part}" PROPERTY TYPE)
    get_property(imported TARGET "${part}" PROPERTY IMPORTED)
    if(NOT imported AND NOT type MATCHES "INTERFACE|UTILITY")
      list(APPEND compiled "${part}")
    endif()
  endforeach()
  if(NOT compiled)
    message(FATAL_ERROR "compiler_opt_apply: this project compiles nothing for `${name}`.")
  endif()

  _compiler_opt_describe_links("${CMAKE_BINARY_DIR}/CMakeFiles/compiler-opt/links.txt" "${name}")
  _compiler_opt_properties(sources "${compiled}" SOURCES)
  set(suffixes_C "c")
  set(suffixes_CXX "C|cc|cpp|cxx|c\\+\\+|cppm")
  set(link_language "")
  foreach(language C CXX)
    get_property(compiler GLOBAL PROPERTY "_compiler_opt_${name}_${language}")
    get_property(id GLOBAL PROPERTY "_compiler_opt_${name}_${language}_ID")
    set(is_used FALSE)
    if(compiler AND "${sources};" MATCHES "\\.(${suffixes_${language}})[;>]")
      set(is_used TRUE)
    endif()
    # Another kind of compiler is an error, which `flags` reports, only if it has work to do.
    if(NOT is_used AND NOT id STREQUAL "Clang")
      continue()
    endif()
    if(is_used OR NOT link_language)
      set(link_language "${language}")
    endif()
    _compiler_opt_flag(flag warning "${compiler}" ${choices})
    if(is_used AND warning)
      message(WARNING "compiler-opt, for ${name}: ${warning}")
    endif()
    _compiler_opt_escape(flag "${flag}")
    foreach(part IN LISTS compiled)
      get_property(earlier TARGET "${part}" PROPERTY "_compiler_opt_${language}")
      if(earlier AND NOT earlier STREQUAL flag)
        message(FATAL_ERROR "compiler_opt_apply: `${part}` is compiled once, but would get two \
policies, one of them through `${name}`. Give the same POLICY and MEASURE to all that share it.")
      endif()
      set_property(TARGET "${part}" PROPERTY "_compiler_opt_${language}" "${flag}")
      set_property(TARGET "${part}" APPEND PROPERTY COMPILE_OPTIONS
        "$<$<COMPILE_LANGUAGE:${language}>:${flag}>")
    endforeach()
  endforeach()
  if(NOT link_language)
    message(FATAL_ERROR "compiler_opt_apply: `${name}` is not C or C++ that clang compiles.")
  endif()
  _compiler_opt_link("${name}" "${parts}" "${link_language}" "${choices}")
  file(STRINGS "${CMAKE_BINARY_DIR}/CMakeFiles/compiler-opt/links.scripts" scripts ENCODING UTF-8)
  foreach(script IN LISTS scripts)
    string(FIND "${script}" "${CMAKE_BINARY_DIR}/" at) # The build itself may write those.
    if(NOT at EQUAL 0 OR CMAKE_BINARY_DIR STREQUAL CMAKE_SOURCE_DIR)
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${script}")
    endif()
  endforeach()
  # An upgrade writes the program anew, and may bring another plugin and shipped policy.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${COMPILER_OPT_EXECUTABLE}")
endfunction()

cmake_policy(POP)
