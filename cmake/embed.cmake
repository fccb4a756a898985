# Writes OUTPUT, a header that holds the text of INPUT as the string infer::NAME.
file(READ ${INPUT} text)
file(WRITE ${OUTPUT} "#pragma once\n\nnamespace infer {\ninline constexpr const char* ${NAME} = R\"embedded(${text})embedded\";\n}\n")
