//! Plain CDR, the encoding of ROS 2 messages.
//!
//! Four header bytes give the byte order. Each number is aligned to its own size, counted from
//! the end of that header. A serde crate would not do: the same reader takes ROS 1's messages, and
//! types that are known only at run time.

use evaps_core::error::{Error, Result};

const HEADER_BYTES: usize = 4;

/// Whether these bytes begin as a CDR message does. No picture file and no JSON text does.
pub fn is_cdr(bytes: &[u8]) -> bool {
    matches!(bytes, [0, 0 | 1, _, _, ..])
}

/// A number of fixed size.
pub trait Number: Copy {
    const SIZE: usize;
    /// `bytes` has the length [`Self::SIZE`].
    fn from_bytes(bytes: &[u8], big_endian: bool) -> Self;
    fn append_to(self, bytes: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            const SIZE: usize = size_of::<Self>();

            fn from_bytes(bytes: &[u8], big_endian: bool) -> Self {
                let mut array = [0; Self::SIZE];
                array.copy_from_slice(bytes);
                if big_endian { Self::from_be_bytes(array) } else { Self::from_le_bytes(array) }
            }

            fn append_to(self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}
numbers!(u8, u16, i32, u32, i64, f32, f64);

/// Reads the fields of one message in order, borrowing strings and byte sequences.
#[derive(Clone)]
pub struct Reader<'a> {
    body: &'a [u8],
    position: usize,
    big_endian: bool,
    pub(crate) is_ros1: bool,
}

impl<'a> Reader<'a> {
    /// ROS 1's encoding is little-endian CDR with no header and no padding.
    pub(crate) fn ros1(body: &'a [u8]) -> Self {
        Self { body, position: 0, big_endian: false, is_ros1: true }
    }

    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let refuse = |kind| Error::bad_input(format!("it is {kind}, and only plain CDR is read"));
        match bytes {
            [0, order @ (0 | 1), _, _, body @ ..] => {
                Ok(Self { body, position: 0, big_endian: *order == 0, is_ros1: false })
            }
            [0, 2 | 3, _, _, ..] => Err(refuse("parameter-list CDR")),
            [0, 6..=0x0b | 0x10..=0x15, _, _, ..] => Err(refuse("XCDR version 2")),
            _ => Err(Error::bad_input("it does not begin with a CDR header")),
        }
    }

    fn take(&mut self, alignment: usize, length: usize) -> Result<&'a [u8]> {
        let start = self.position.next_multiple_of(if self.is_ros1 { 1 } else { alignment });
        let field =
            self.body.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(|| {
                Error::bad_input(format!(
                    "a field at byte {} needs {length} bytes, and the message has {} in all",
                    start + HEADER_BYTES,
                    self.body.len() + HEADER_BYTES
                ))
            })?;
        self.position = start + length;
        Ok(field)
    }

    pub fn number<T: Number>(&mut self) -> Result<T> {
        Ok(T::from_bytes(self.take(T::SIZE, T::SIZE)?, self.big_endian))
    }

    pub fn array<T: Number + Default, const N: usize>(&mut self) -> Result<[T; N]> {
        let mut array = [T::default(); N];
        for item in &mut array {
            *item = self.number()?;
        }
        Ok(array)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.number::<u32>()?;
        self.take(1, length as usize)
    }

    pub fn string(&mut self) -> Result<&'a str> {
        let bytes = self.bytes()?;
        std::str::from_utf8(bytes.strip_suffix(&[0]).unwrap_or(bytes))
            .map_err(|_| Error::bad_input("one of its strings is not UTF-8"))
    }

    /// Items are added as they are read, so a false count allocates nothing.
    pub fn sequence<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = self.number::<u32>()?;
        (0..count).map(|_| item(self)).collect()
    }

    /// Fails if more than padding is left, which means that the message has another type.
    pub fn finish(self) -> Result<()> {
        match self.body.len() - self.position {
            0..4 => Ok(()),
            spare => Err(Error::bad_input(format!("{spare} bytes follow its last field"))),
        }
    }
}

/// Writes the fields of one little-endian message in order.
pub struct Writer(Vec<u8>);

impl Default for Writer {
    fn default() -> Self {
        Self(vec![0, 1, 0, 0])
    }
}

impl Writer {
    pub fn number<T: Number>(&mut self, number: T) -> &mut Self {
        let aligned = (self.0.len() - HEADER_BYTES).next_multiple_of(T::SIZE);
        self.0.resize(HEADER_BYTES + aligned, 0);
        number.append_to(&mut self.0);
        self
    }

    pub fn array<T: Number>(&mut self, numbers: &[T]) -> &mut Self {
        numbers.iter().fold(self, |writer, number| writer.number(*number))
    }

    /// The length that precedes a sequence.
    pub fn count(&mut self, count: usize) -> &mut Self {
        self.number(count as u32)
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.count(bytes.len()).0.extend_from_slice(bytes);
        self
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.count(text.len() + 1).0.extend(text.bytes().chain([0]));
        self
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alignment_counts_from_the_end_of_the_header_in_either_byte_order() {
        let big = [[0, 0, 0, 0, 7].as_slice(), &[0xee; 7], &1.5f64.to_be_bytes()].concat();
        let mut little = Writer::default();
        little.number(7u8).number(1.5f64);
        let little = little.finish();
        assert_eq!(little.len(), big.len());
        for bytes in [big, little] {
            let mut reader = Reader::new(&bytes).unwrap();
            assert_eq!((reader.number::<u8>(), reader.number::<f64>()), (Ok(7), Ok(1.5)));
            reader.finish().unwrap();
        }
    }

    #[test]
    fn a_false_count_is_an_error() {
        let bytes = [0, 1, 0, 0, 0xff, 0xff, 0xff, 0xff, 1];
        assert!(Reader::new(&bytes).unwrap().bytes().is_err());
        assert!(Reader::new(&bytes).unwrap().sequence(Reader::number::<f64>).is_err());
    }

    #[test]
    fn other_kinds_of_cdr_are_refused_by_name() {
        let refusal = |kind| Reader::new(&[0, kind, 0, 0]).err().unwrap().message;
        assert!(refusal(3).contains("parameter-list"));
        assert!(refusal(7).contains("XCDR version 2"));
    }
}
