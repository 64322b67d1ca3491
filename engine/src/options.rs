//! The one form that every operation's options take.

/// Declares options that later releases can add to: hidden fields, each with a default and a method that sets it.
///
/// A field starts as `= value` if that is given, else as its type's default. An `Option<T>` is set with a `T`.
macro_rules! options {
    ($(#[$about:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $crate::options::options!(@fields [$(#[$about])* $name] [] $($fields)*);
    };
    (@fields $head:tt [$($done:tt)*] $(#[$doc:meta])* $field:ident: Option<$inner:ty> $(, $($rest:tt)*)?) => {
        $crate::options::options!(
            @fields $head [$($done)* {$(#[$doc])* $field, Option<$inner>, $inner, Some}] $($($rest)*)?
        );
    };
    (@fields $head:tt [$($done:tt)*] $(#[$doc:meta])* $field:ident: $type:ty $(= $start:expr)? $(, $($rest:tt)*)?) => {
        $crate::options::options!(
            @fields $head [$($done)* {$(#[$doc])* $field, $type, $type, std::convert::identity $(, $start)?}]
            $($($rest)*)?
        );
    };
    (
        @fields [$(#[$about:meta])* $name:ident]
        [$({$(#[$doc:meta])* $field:ident, $type:ty, $given:ty, $wrap:path $(, $start:expr)?})*]
    ) => {
        $(#[$about])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name {
            $(pub(crate) $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::options::options!(@start $($start)?),)* }
            }
        }

        impl $name {
            $(
                $(#[$doc])*
                pub fn $field(mut self, $field: impl Into<$given>) -> Self {
                    self.$field = $wrap($field.into());
                    self
                }
            )*
        }
    };
    (@start) => {
        Default::default()
    };
    (@start $start:expr) => {
        $start
    };
}

pub(crate) use options;
