# Has doxygen read a header's plain comments: the first as the file's, and the others as their declaration's.
1d
2s|^/\*|/** @file\n|
s|^( *)/\*( .*)?$|\1/**\2|
s|([^ ] +)/\* |\1/**< |
s|([^`])#(if\w*)([^`]*\*/)$|\1`#\2`\3|
