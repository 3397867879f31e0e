//! event2/util.h. Its two printf functions are in `snprintf.c`.

mod address;
mod clock;
mod lookup;
mod random;
mod socket;
mod text;
