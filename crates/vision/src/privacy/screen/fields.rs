//! Stepping through a message's fields, in the encoding of ROS 2 or of ROS 1.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Cdr,
    /// Little-endian, with no padding, and a sequence number in each header.
    Ros1,
}

impl Encoding {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "cdr" => Some(Self::Cdr),
            "ros1" => Some(Self::Ros1),
            _ => None,
        }
    }
}

/// Each read gives `None` where the message ends too soon.
pub(super) struct Fields<'a> {
    encoding: Encoding,
    big_endian: bool,
    body: &'a [u8],
    position: usize,
}

impl<'a> Fields<'a> {
    pub fn new(encoding: Encoding, message: &'a [u8]) -> Option<Self> {
        let (big_endian, body) = match (encoding, message) {
            (Encoding::Ros1, body) => (false, body),
            (Encoding::Cdr, [0, order @ (0 | 1), _, _, body @ ..]) => (*order == 0, body),
            (Encoding::Cdr, _) => return None,
        };
        Some(Self { encoding, big_endian, body, position: 0 })
    }

    /// The bytes of `count` numbers of `size` bytes each.
    pub fn take(&mut self, size: usize, count: usize) -> Option<&'a [u8]> {
        if self.encoding == Encoding::Cdr && count > 0 {
            self.position = self.position.next_multiple_of(size);
        }
        let field = self.body.get(self.position..)?.get(..size.checked_mul(count)?)?;
        self.position += field.len();
        Some(field)
    }

    /// A `uint32`, such as the length before a sequence.
    pub fn count(&mut self) -> Option<usize> {
        let read = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        Some(read(self.take(4, 1)?.try_into().ok()?) as usize)
    }

    /// `count` floats of `size` bytes.
    pub fn reals(
        &mut self,
        size: usize,
        count: usize,
    ) -> Option<impl Iterator<Item = f64> + use<'a>> {
        let big_endian = self.big_endian;
        Some(self.take(size, count)?.chunks_exact(size).map(move |bytes| real(bytes, big_endian)))
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.take(1, length)
    }

    pub fn string(&mut self) -> Option<&'a [u8]> {
        self.bytes().map(|bytes| bytes.strip_suffix(&[0]).unwrap_or(bytes))
    }

    /// Reads a header, and gives its frame's name.
    pub fn header(&mut self) -> Option<&'a [u8]> {
        self.take(4, if self.encoding == Encoding::Ros1 { 3 } else { 2 })?;
        self.string()
    }

    /// Whether no more than padding is left.
    pub fn is_finished(&self) -> bool {
        self.body.len() - self.position < if self.encoding == Encoding::Cdr { 8 } else { 1 }
    }
}

/// A float of four or eight bytes.
pub(super) fn real(bytes: &[u8], big_endian: bool) -> f64 {
    let shift_in = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    let bits = match big_endian {
        true => bytes.iter().fold(0, shift_in),
        false => bytes.iter().rev().fold(0, shift_in),
    };
    if bytes.len() == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// Whether a robot may have measured this. Most bytes that were never a float give one that is
/// absurdly large or small.
pub(super) fn is_plausible(value: f64) -> bool {
    value == 0.0 || !value.is_finite() || (1e-24..1e10).contains(&value.abs())
}
