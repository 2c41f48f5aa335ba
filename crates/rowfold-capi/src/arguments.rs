//! C's arguments, each with its name, and checked only when a translation asks.

use crate::enums::Vendor;
use crate::status::{Result, Status};
use rowfold::raw::Address;
use std::ffi::{CStr, c_int, c_void};

/// Nothing is ever mapped below this. The vendors' tests pass such addresses for arguments that must not be followed.
const LOWEST_ADDRESS: usize = 4096;

/// Checks that an address can be followed.
pub fn check_address(name: impl std::fmt::Display, address: Address, alignment: usize) -> Result {
    match address.0 {
        0 => Status::InvalidPointer.because(format!("{name} is null")),
        at @ ..LOWEST_ADDRESS => Status::InvalidPointer.because(format!("{name} is at {at:#x}, where nothing can be")),
        at if at.is_multiple_of(alignment) => Ok(()),
        at => Status::InvalidPointer.because(format!("{name} is at {at:#x}, which is not a multiple of {alignment}")),
    }
}

fn require(name: &str, is_null: bool) -> Result {
    if is_null { Status::InvalidPointer.because(format!("{name} is null")) } else { Ok(()) }
}

#[derive(Clone, Copy)]
pub struct Integer {
    pub name: &'static str,
    pub value: i64,
}

impl Integer {
    pub fn new(name: &'static str, value: impl Into<i64>) -> Self {
        Self { name, value: value.into() }
    }

    pub fn size(self) -> Result<usize> {
        self.at_least(0, Status::InvalidSize)
    }

    pub fn at_least(self, least: usize, otherwise: Status) -> Result<usize> {
        let Self { name, value } = self;
        match usize::try_from(value) {
            Ok(value) if value >= least => Ok(value),
            _ => otherwise.because(format!("{name} is {value}, but must be at least {least}")),
        }
    }
}

/// An array, scalar or count in any memory.
#[derive(Clone, Copy)]
pub struct Array {
    pub name: &'static str,
    pub address: Address,
}

impl Array {
    /// For a parameter that a function does not have.
    pub const ABSENT: Self = Self { name: "an array", address: Address::NULL };

    /// # Safety
    /// The pointer is under the caller's promise.
    pub unsafe fn new(name: &'static str, pointer: *mut c_void) -> Self {
        Self { name, address: Address::of(pointer) }
    }

    pub fn is_null(self) -> bool {
        self.address == Address::NULL
    }

    pub fn require(self) -> Result<Address> {
        self.require_for(1)
    }

    /// The address, which may be null only if there are no elements.
    pub fn require_for(self, len: usize) -> Result<Address> {
        require(self.name, len > 0 && self.is_null()).map(|()| self.address)
    }
}

/// A place on the host for an answer.
#[derive(Clone, Copy)]
pub struct Answer<T> {
    name: &'static str,
    pointer: *mut T,
}

impl<T> Answer<T> {
    /// # Safety
    /// The pointer is null, or writable for the length of the call.
    pub unsafe fn new(name: &'static str, pointer: *mut T) -> Self {
        Self { name, pointer }
    }

    pub fn is_null(&self) -> bool {
        self.pointer.is_null()
    }

    pub fn require(&self) -> Result {
        require(self.name, self.is_null())
    }

    pub fn set(&self, value: T) -> Result {
        check_address(self.name, Address::of(self.pointer), 1)?;
        // SAFETY: `new` was promised a writable place.
        unsafe { self.pointer.write_unaligned(value) };
        Ok(())
    }
}

impl Answer<*mut c_void> {
    /// Gives the caller a new object.
    pub fn create<T>(&self, object: T) -> Result {
        self.set(std::ptr::null_mut())?;
        self.set(Box::into_raw(Box::new(object)).cast())
    }
}

/// A handle, descriptor or info. A translation holds no two references to one at a time.
pub struct Object<T> {
    pub name: &'static str,
    pointer: *mut T,
}

impl<T> Clone for Object<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Object<T> {}

impl<T> Object<T> {
    /// For a parameter that a function does not have.
    pub const ABSENT: Self = Self { name: "a descriptor", pointer: std::ptr::null_mut() };

    /// # Safety
    /// The pointer is null or came from [`Answer::create`] for a `T`, and is under the caller's promise.
    pub unsafe fn new(name: &'static str, pointer: *mut c_void) -> Self {
        Self { name, pointer: pointer.cast() }
    }

    pub fn is_null(self) -> bool {
        self.pointer.is_null()
    }

    fn checked(self) -> Result<*mut T> {
        check_address(self.name, Address::of(self.pointer), align_of::<T>()).map(|()| self.pointer)
    }

    pub fn get<'a>(self) -> Result<&'a T> {
        // SAFETY: `new` was promised a live object.
        self.checked().map(|pointer| unsafe { &*pointer })
    }

    pub fn get_mut<'a>(self) -> Result<&'a mut T> {
        // SAFETY: `new` was promised a live object that no other thread uses while this call changes it.
        self.checked().map(|pointer| unsafe { &mut *pointer })
    }

    pub fn destroy(self) -> Result {
        // SAFETY: the object came from a box, and the caller does not use it again.
        self.checked().map(|pointer| drop(unsafe { Box::from_raw(pointer) }))
    }

    pub fn destroy_if_any(self) -> Result {
        if self.is_null() { Ok(()) } else { self.destroy() }
    }

    pub fn copy_from(self, source: Self, copy: impl FnOnce(&T) -> T) -> Result {
        if self.checked()? == source.checked()? {
            return Status::InvalidPointer.because(format!("{} and {} are the same object", self.name, source.name));
        }
        *self.get_mut()? = copy(source.get()?);
        Ok(())
    }
}

/// A member of one vendor's enumeration.
pub struct Member<T> {
    pub number: c_int,
    /// Absent if Rowfold has no use for it.
    pub value: Option<T>,
    pub name: &'static CStr,
}

/// An enumeration's members, by [`Vendor`].
#[derive(Clone, Copy)]
pub struct Table<T: 'static>(pub [&'static [Member<T>]; 2]);

impl<T: Copy + PartialEq + std::fmt::Debug> Table<T> {
    pub fn choice(self, vendor: Vendor, name: &'static str, number: c_int) -> Choice<T> {
        Choice { name, number, members: self.0[vendor as usize] }
    }

    pub fn answer(self, vendor: Vendor, place: Answer<c_int>) -> ChoiceAnswer<T> {
        ChoiceAnswer { table: self, vendor, place }
    }

    pub fn number(self, vendor: Vendor, value: T) -> Result<c_int> {
        match self.0[vendor as usize].iter().find(|member| member.value == Some(value)) {
            Some(member) => Ok(member.number),
            None => Status::NotImplemented.because(format!("this interface has no name for {value:?}")),
        }
    }
}

/// A number that should be a member of an enumeration.
#[derive(Clone, Copy)]
pub struct Choice<T: 'static> {
    name: &'static str,
    number: c_int,
    members: &'static [Member<T>],
}

impl<T: Copy> Choice<T> {
    pub fn member(self) -> Option<&'static Member<T>> {
        self.members.iter().find(|member| member.number == self.number)
    }

    pub fn get(self) -> Result<T> {
        let unknown =
            || Status::InvalidValue.because(format!("{} is {}, which means nothing here", self.name, self.number));
        self.member().and_then(|member| member.value).map_or_else(unknown, Ok)
    }

    pub fn store(self, place: &mut T) -> Result {
        self.get().map(|value| *place = value)
    }
}

/// A place on the host for a member of an enumeration.
#[derive(Clone, Copy)]
pub struct ChoiceAnswer<T: 'static> {
    table: Table<T>,
    vendor: Vendor,
    place: Answer<c_int>,
}

impl<T: Copy + PartialEq + std::fmt::Debug> ChoiceAnswer<T> {
    pub fn require(&self) -> Result {
        self.place.require()
    }

    pub fn set(&self, value: T) -> Result {
        self.place.set(self.table.number(self.vendor, value)?)
    }
}
