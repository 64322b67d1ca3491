//! Turns the caller's pointers into references. Every unsafe function here needs what the header asks of pointers:
//! one that is not NULL is aligned, reaches as far as its length says, and overlaps no other argument if written to.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::{ptr, slice};

use crate::status::{Failure, Result, Status};

/// Text that the caller owns.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Str {
    /// UTF-8.
    pub data: *const c_char,
    /// In bytes.
    pub len: usize,
}

impl Str {
    pub(crate) unsafe fn read<'a>(self, name: &str) -> Result<&'a str> {
        // SAFETY: the caller vouches for the pointer and its length.
        let bytes = unsafe { items(self.data.cast::<u8>(), self.len, name) }?;
        str::from_utf8(bytes).map_err(|error| Failure::new(Status::PODFIT_BAD_UTF8, format_args!("{name}: {error}")))
    }
}

fn null(name: &str) -> Failure {
    Failure::new(Status::PODFIT_NULL_POINTER, format_args!("{name} is NULL"))
}

pub(crate) unsafe fn input<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the caller vouches for the pointer.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
}

pub(crate) unsafe fn output<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: the caller vouches for the pointer, and nothing is assumed of what is there.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| null(name))
}

/// Writes to an output that NULL leaves out.
pub(crate) unsafe fn optional_output<T>(pointer: *mut T, value: T) {
    if !pointer.is_null() {
        // SAFETY: the caller vouches for the pointer.
        unsafe { pointer.write(value) }
    }
}

pub(crate) unsafe fn items<'a, T>(data: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    check_extent(data, len, name)?;
    // SAFETY: the pointer is not NULL, and the caller vouches for the rest.
    Ok(unsafe { slice::from_raw_parts(data, len) })
}

/// As [`items`], for an array that NULL leaves out.
pub(crate) unsafe fn optional_items<'a, T>(data: *const T, len: usize, name: &str) -> Result<Option<&'a [T]>> {
    // SAFETY: the caller vouches for the pointer and its length.
    (!data.is_null() || len > 0).then(|| unsafe { items(data, len, name) }).transpose()
}

/// An array of numbers to fill. The engine writes each entry before it reads it.
pub(crate) unsafe fn buffer<'a, T>(data: *mut T, len: usize, name: &str) -> Result<&'a mut [T]> {
    if len == 0 {
        return Ok(&mut []);
    }
    check_extent(data, len, name)?;
    // SAFETY: the pointer is not NULL, and the caller vouches for the rest.
    Ok(unsafe { slice::from_raw_parts_mut(data, len) })
}

fn check_extent<T>(data: *const T, len: usize, name: &str) -> Result {
    if data.is_null() {
        return Err(null(name));
    }
    // This is what a negative length looks like once it is a size_t.
    if len > isize::MAX as usize / size_of::<T>() {
        return Err(Failure::new(Status::PODFIT_BAD_ARGUMENT, format_args!("{name} cannot be {len} long")));
    }
    Ok(())
}

/// Where a call writes text.
pub(crate) struct TextOutput<'a> {
    buffer: &'a mut [MaybeUninit<u8>],
    len: Option<&'a mut MaybeUninit<usize>>,
}

impl TextOutput<'_> {
    pub unsafe fn new(data: *mut c_char, capacity: usize, len: *mut usize) -> Result<Self> {
        // SAFETY: the caller vouches for both pointers.
        unsafe {
            Ok(Self { buffer: buffer(data.cast(), capacity, "buffer")?, len: len.cast::<MaybeUninit<_>>().as_mut() })
        }
    }

    /// Each is followed by a newline.
    pub fn write_lines<'a>(self, lines: impl IntoIterator<Item = &'a String>) -> Result {
        self.write(&lines.into_iter().flat_map(|line| [line, "\n"]).collect::<String>())
    }

    pub fn write(self, text: &str) -> Result {
        if let Some(len) = self.len {
            len.write(text.len());
        }
        let (needed, given) = (text.len() + 1, self.buffer.len());
        let Some((end, start)) = self.buffer.get_mut(..needed).and_then(<[_]>::split_last_mut) else {
            return Err(podfit::embed::Error::ShortBuffer { name: "buffer", needed, given }.into());
        };
        start.write_copy_of_slice(text.as_bytes());
        end.write(0);
        Ok(())
    }
}

/// A struct that later versions may lengthen.
///
/// # Safety
/// It is `repr(C)`, starts with its size as a `usize`, has no padding at its end, and is valid whatever its bits.
pub(crate) unsafe trait Growable: Sized {
    /// Its size in the first release, which is the least that a caller can know of.
    const FIRST_SIZE: usize;
}

unsafe fn stated_size<T: Growable>(pointer: *const T, name: &str) -> Result<usize> {
    /// No struct will grow this large, so the field was left unset.
    const MAX_SIZE: usize = 4096;
    // SAFETY: the struct starts with its size.
    let size = *unsafe { input(pointer.cast::<usize>(), name) }?;
    if !(T::FIRST_SIZE..=MAX_SIZE).contains(&size) {
        let text = format_args!("{name}.size is {size}: set it to the sizeof the struct");
        return Err(Failure::new(Status::PODFIT_BAD_ARGUMENT, text));
    }
    Ok(size)
}

/// Reads a struct from a caller of any version. What an older one lacks is 0, and NULL is all 0.
pub(crate) unsafe fn read_struct<T: Growable>(pointer: *const T, name: &str) -> Result<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    if !pointer.is_null() {
        // SAFETY: the caller vouches for as many bytes as the struct says it has.
        let bytes = unsafe { slice::from_raw_parts(pointer.cast::<MaybeUninit<u8>>(), stated_size(pointer, name)?) };
        let (known, unknown) = bytes.split_at(bytes.len().min(size_of::<T>()));
        // SAFETY: the caller has zeroed the struct before setting its fields.
        if unknown.iter().any(|byte| unsafe { byte.assume_init() } != 0) {
            let text = format_args!("{name} sets a field that this version of libpodfit does not have");
            return Err(Failure::new(Status::PODFIT_BAD_ARGUMENT, text));
        }
        // SAFETY: `known` is no longer than `value`.
        unsafe { ptr::copy_nonoverlapping(known.as_ptr(), value.as_mut_ptr().cast(), known.len()) };
    }
    // SAFETY: any bits are valid in a `Growable`.
    Ok(unsafe { value.assume_init() })
}

/// Fills the fields that both this version and the caller's have, and leaves `size` alone.
pub(crate) unsafe fn write_struct<T: Growable>(pointer: *mut T, value: &T, name: &str) -> Result {
    let skipped = size_of::<usize>();
    // SAFETY: the caller vouches for as many bytes as the struct says it has, and `value` has as many as are copied.
    unsafe {
        let len = stated_size(pointer, name)?.min(size_of::<T>()) - skipped;
        ptr::copy_nonoverlapping(
            ptr::from_ref(value).cast::<u8>().add(skipped),
            pointer.cast::<u8>().add(skipped),
            len,
        );
    }
    Ok(())
}
