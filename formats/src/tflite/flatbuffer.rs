//! A bounds-checked FlatBuffer reader that addresses fields by slot.

use opsplit_graph::Span;
use smol_str::SmolStr;

use crate::error::{Error, Result, bail};
use crate::limits::Budget;

const GROWTH: usize = 64;
/// What visiting a table or a FlexBuffer entry takes from the budget.
pub(super) const ITEM_COST: usize = size_of::<Table>();

pub(crate) trait Scalar: Copy {
    fn from_le(bytes: &[u8]) -> Self;
}

macro_rules! scalars {
    ($($scalar:ty)*) => {$(
        impl Scalar for $scalar {
            fn from_le(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("callers pass exactly one scalar"))
            }
        }
    )*};
}
scalars!(u8 i8 u16 i32 u32 i64 u64 f32);

pub(super) struct Buffer<'a> {
    bytes: &'a [u8],
    /// Offsets can be shared, so the file's size alone does not bound the work of reading it.
    budget: Budget,
}

impl<'a> Buffer<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, budget: Budget::new(bytes.len(), GROWTH) }
    }

    /// For a file that a reader has already accepted.
    pub fn already_read(bytes: &'a [u8]) -> Self {
        Self { bytes, budget: Budget::unlimited() }
    }

    pub fn root(&'a self) -> Result<Table<'a>> {
        self.table(self.follow(0)?)
    }

    pub fn slice(&self, start: u64, length: u64) -> Result<&'a [u8]> {
        let end = start.saturating_add(length);
        if end > self.bytes.len() as u64 {
            bail!("the file is truncated or damaged: it refers to byte {end} but has {}", self.bytes.len());
        }
        Ok(&self.bytes[start as usize..end as usize])
    }

    pub fn charge(&self, cost: usize) -> Result<()> {
        self.budget.charge(cost)
    }

    fn scalar<T: Scalar>(&self, at: u64) -> Result<T> {
        self.slice(at, size_of::<T>() as u64).map(T::from_le)
    }

    fn follow(&self, at: u64) -> Result<u64> {
        Ok(at + u64::from(self.scalar::<u32>(at)?))
    }

    pub fn table(&'a self, at: u64) -> Result<Table<'a>> {
        self.charge(ITEM_COST)?;
        let vtable = at
            .checked_add_signed(-i64::from(self.scalar::<i32>(at)?))
            .ok_or_else(|| Error::new("the file is damaged: a table's layout lies before its start"))?;
        let slots = self.slice(vtable + 4, self.scalar::<u16>(vtable)?.saturating_sub(4).into())?;
        Ok(Table { buffer: self, at, slots })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    pub buffer: &'a Buffer<'a>,
    pub at: u64,
    slots: &'a [u8],
}

impl<'a> Table<'a> {
    /// A table whose every field has its default.
    pub fn empty(buffer: &'a Buffer<'a>) -> Self {
        Self { buffer, at: 0, slots: &[] }
    }

    fn field(&self, slot: u16) -> Option<u64> {
        let start = 2 * usize::from(slot);
        let offset: u16 = Scalar::from_le(self.slots.get(start..start + 2)?);
        (offset != 0).then(|| self.at + u64::from(offset))
    }

    /// A table's size is not stored, so this is only its start.
    pub fn span(&self) -> Span {
        Span { start: self.at as usize, end: self.at as usize + size_of::<i32>() }
    }

    pub fn has_slots_from(&self, first: usize) -> bool {
        self.slots.iter().skip(2 * first).any(|&byte| byte != 0)
    }

    pub fn has(&self, slot: u16) -> bool {
        self.field(slot).is_some()
    }

    pub fn scalar<T: Scalar>(&self, slot: u16, default: T) -> Result<T> {
        self.field(slot).map_or(Ok(default), |at| self.buffer.scalar(at))
    }

    pub fn flag(&self, slot: u16) -> Result<bool> {
        Ok(self.scalar(slot, 0u8)? != 0)
    }

    /// An absent table reads as an empty one.
    pub fn table(&self, slot: u16) -> Result<Table<'a>> {
        self.field(slot).map_or(Ok(Self::empty(self.buffer)), |at| self.buffer.table(self.buffer.follow(at)?))
    }

    /// Where a vector's elements start, and their bytes.
    fn vector(&self, slot: u16, width: usize) -> Result<(u64, &'a [u8])> {
        let Some(at) = self.field(slot) else { return Ok((0, &[])) };
        let at = self.buffer.follow(at)?;
        let length = u64::from(self.buffer.scalar::<u32>(at)?);
        Ok((at + 4, self.buffer.slice(at + 4, length * width as u64)?))
    }

    /// Not charged to the budget, as the bytes are neither read nor copied.
    pub fn blob(&self, slot: u16) -> Result<&'a [u8]> {
        Ok(self.vector(slot, 1)?.1)
    }

    pub fn text(&self, slot: u16) -> Result<SmolStr> {
        let bytes = self.blob(slot)?;
        self.buffer.charge(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into())
    }

    pub fn scalars<T: Scalar>(&self, slot: u16) -> Result<impl ExactSizeIterator<Item = T> + use<'a, T>> {
        let (_, bytes) = self.vector(slot, size_of::<T>())?;
        self.buffer.charge(bytes.len())?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(T::from_le))
    }

    pub fn tables(&self, slot: u16) -> Result<Vec<Table<'a>>> {
        let list = self.list(slot)?;
        (0..list.length).map(|index| list.table(index)).collect()
    }

    /// As [`Self::tables`], without visiting any.
    pub fn list(&self, slot: u16) -> Result<List<'a>> {
        let (start, offsets) = self.vector(slot, 4)?;
        Ok(List { buffer: self.buffer, start, length: offsets.len() / 4 })
    }
}

#[derive(Clone, Copy)]
pub(super) struct List<'a> {
    buffer: &'a Buffer<'a>,
    start: u64,
    pub length: usize,
}

impl<'a> List<'a> {
    /// `index` must be below the length.
    pub fn table(&self, index: usize) -> Result<Table<'a>> {
        self.buffer.table(self.buffer.follow(self.start + 4 * index as u64)?)
    }
}
