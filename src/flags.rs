//! How every set of flags is declared.

/// `bitflags!` over a public integer, since C programs expect bits without a name to be kept.
#[macro_export]
macro_rules! flags {
    ($(#[$meta:meta])* $vis:vis struct $name:ident: $bits:ty { $($flags:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        $vis struct $name(pub $bits);

        bitflags::bitflags! { impl $name: $bits { $($flags)* } }

        #[allow(dead_code, reason = "not every set uses both")]
        impl $name {
            pub const NONE: Self = Self(0);

            /// These flags if `condition` holds, else none.
            #[inline]
            pub const fn when(self, condition: bool) -> Self {
                if condition { self } else { Self::NONE }
            }
        }
    };
}
