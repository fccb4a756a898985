# Writes OUTPUT, a header with one hash of the COMPILER's name and of the contents of the files that LIST names.
file(STRINGS ${LIST} sources ENCODING UTF-8)
set(hashes ${COMPILER})
foreach(source IN LISTS sources)
  file(SHA1 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA1 digest "${hashes}")
file(WRITE ${OUTPUT} "#pragma once\n#define INFER_SOURCE_DIGEST \"${digest}\"\n")
