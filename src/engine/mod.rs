//! What both loops are made of. Nothing here knows either ABI.
