//! A reader for MATLAB v5 files (also written as "v6" and "v7"): numbers, text, cells and structs.

use std::io::Read;
use std::path::Path;

use seldgen_core::{AtPath, Error, Result};

/// TAU-SRIR's largest file of this kind inflates to 1 MB.
const MAX_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 32;
const MAX_FIELDS: usize = 1000;
const HEADER_BYTES: usize = 128;

const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const UTF8: u32 = 16;

const CUT_SHORT: &str = "is truncated: an element runs past its end";

/// A MATLAB array. Elements are in column-major order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Numbers(Vec<f64>),
    Text(String),
    Cell(Vec<Value>),
    Struct(Records),
    /// A class that is not needed here, such as a sparse matrix or an object.
    Other,
}

/// A struct array.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Records {
    pub shape: Vec<usize>,
    names: Vec<String>,
    /// The fields of the first element, then those of the second, and so on.
    values: Vec<Value>,
}

impl Records {
    /// The fields of an element, in stored order.
    pub fn element(&self, index: usize) -> Option<&[Value]> {
        self.values.chunks(self.names.len().max(1)).nth(index)
    }

    pub fn field(&self, index: usize, name: &str) -> Option<&Value> {
        self.element(index)?.get(self.names.iter().position(|found| found == name)?)
    }
}

impl Value {
    pub fn records(&self) -> Option<&Records> {
        if let Self::Struct(records) = self { Some(records) } else { None }
    }

    pub fn numbers(&self) -> Option<&[f64]> {
        if let Self::Numbers(numbers) = self { Some(numbers) } else { None }
    }
}

/// Reads the variable with this name.
pub(crate) fn read(path: &Path, name: &str) -> Result<Value> {
    let mut bytes = Vec::new();
    std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).at(path)?;
    parse(&bytes, name).map_err(|cause| Error::input(path, cause))
}

fn parse(bytes: &[u8], wanted: &str) -> Result<Value, String> {
    let too_large = || format!("is larger than the limit of {} MiB", MAX_BYTES >> 20);
    let big_endian = match bytes.get(HEADER_BYTES - 4..HEADER_BYTES) {
        Some(b"\x00\x01IM") => false,
        Some(b"\x01\x00MI") => true,
        Some(_) => return Err("is not a MATLAB v5 file".into()),
        None => return Err("is truncated: it has no MATLAB header".into()),
    };
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large());
    }
    let mut file = Elements { bytes: &bytes[HEADER_BYTES..], big_endian };
    let mut inflatable_bytes = MAX_BYTES;
    while !file.bytes.is_empty() {
        let (mut kind, mut content) = file.next()?;
        let mut inflated = Vec::new();
        if kind == COMPRESSED {
            let mut stream = flate2::read::ZlibDecoder::new(content.bytes).take(inflatable_bytes + 1);
            stream.read_to_end(&mut inflated).map_err(|error| format!("is damaged ({error})"))?;
            inflatable_bytes = inflatable_bytes.checked_sub(inflated.len() as u64).ok_or_else(too_large)?;
            (kind, content) = Elements { bytes: &inflated, big_endian }.next()?;
        }
        if kind == MATRIX {
            let (name, value) = content.matrix(0)?;
            if name == wanted {
                return Ok(value);
            }
        }
    }
    Err(format!("has no variable `{wanted}`"))
}

/// A sequence of tagged elements, or the content of one.
#[derive(Clone, Copy)]
struct Elements<'a> {
    bytes: &'a [u8],
    big_endian: bool,
}

impl Elements<'_> {
    /// Takes the next element: its type and content.
    fn next(&mut self) -> Result<(u32, Self), String> {
        let tag = Self { bytes: self.bytes.get(..8).ok_or(CUT_SHORT)?, ..*self }
            .decode(|word| u32::from_le_bytes(word).into());
        let (first, second) = (tag[0] as u32, tag[1] as usize);
        // Up to four bytes of content are packed into the tag, with their count in its upper half.
        let (kind, start, len) =
            if first >> 16 == 0 { (first, 8, second) } else { (first & 0xffff, 4, (first >> 16) as usize) };
        let content = self.bytes[start..].get(..len).ok_or(CUT_SHORT)?;
        let end = if kind == COMPRESSED { start + len } else { (start + len).next_multiple_of(8) };
        self.bytes = &self.bytes[end.min(self.bytes.len())..];
        Ok((kind, Self { bytes: content, ..*self }))
    }

    fn decode<const N: usize>(self, from_little_endian: fn([u8; N]) -> f64) -> Vec<f64> {
        let decode = |&(mut word): &[u8; N]| {
            if self.big_endian {
                word.reverse();
            }
            from_little_endian(word)
        };
        self.bytes.as_chunks().0.iter().map(decode).collect()
    }

    /// Takes the next element as numbers. Their storage type may be narrower than the array's class.
    fn numbers(&mut self) -> Result<Vec<f64>, String> {
        let (kind, content) = self.next()?;
        Ok(match kind {
            1 => content.decode(|word| i8::from_le_bytes(word).into()),
            2 => content.decode(|word| u8::from_le_bytes(word).into()),
            3 => content.decode(|word| i16::from_le_bytes(word).into()),
            4 | 17 => content.decode(|word| u16::from_le_bytes(word).into()),
            5 => content.decode(|word| i32::from_le_bytes(word).into()),
            6 | 18 => content.decode(|word| u32::from_le_bytes(word).into()),
            7 => content.decode(|word| f32::from_le_bytes(word).into()),
            9 => content.decode(f64::from_le_bytes),
            12 => content.decode(|word| i64::from_le_bytes(word) as f64),
            13 => content.decode(|word| u64::from_le_bytes(word) as f64),
            _ => return Err(format!("is damaged: {kind} is not a type of number")),
        })
    }

    fn text(&mut self) -> Result<String, String> {
        match self.clone().next()? {
            (UTF8, content) => Ok(String::from_utf8_lossy(content.bytes).into_owned()),
            _ => Ok(self.numbers()?.iter().map(|&code| char::from_u32(code as u32).unwrap_or('?')).collect()),
        }
    }

    /// Reads this content as an array, and gives its name too.
    fn matrix(mut self, depth: usize) -> Result<(String, Value), String> {
        if depth > MAX_DEPTH {
            return Err(format!("is nested deeper than the limit of {MAX_DEPTH}"));
        }
        if self.bytes.is_empty() {
            return Ok((String::new(), Value::Numbers(Vec::new())));
        }
        let class = *self.numbers()?.first().ok_or(CUT_SHORT)? as u32 & 0xff;
        if !(1..=15).contains(&class) {
            return Ok((String::new(), Value::Other));
        }
        let shape = self.numbers()?.into_iter().map(|size| size as usize).collect();
        let name = String::from_utf8_lossy(self.next()?.1.bytes).into_owned();
        let value = match class {
            1 => Value::Cell(self.matrices(depth)?),
            2 => {
                let width = (*self.numbers()?.first().ok_or(CUT_SHORT)? as usize).max(1);
                let name = |padded: &[u8]| {
                    padded.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect()
                };
                let names = self.next()?.1.bytes.chunks(width);
                if names.len() > MAX_FIELDS {
                    return Err(format!("has a struct with more fields than the limit of {MAX_FIELDS}"));
                }
                Value::Struct(Records {
                    shape,
                    names: names.map(name).collect(),
                    values: self.matrices(depth)?,
                })
            }
            4 => Value::Text(self.text()?),
            6..=15 => Value::Numbers(self.numbers()?),
            _ => Value::Other,
        };
        Ok((name, value))
    }

    fn matrices(mut self, depth: usize) -> Result<Vec<Value>, String> {
        let mut values = Vec::new();
        while !self.bytes.is_empty() {
            values.push(self.next()?.1.matrix(depth + 1)?.1);
        }
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn written_by_matlab(name: &str) -> PathBuf {
        PathBuf::from(std::env::var_os("SELDGEN_TEST_DATA").expect("SELDGEN_TEST_DATA is set"))
            .join("matlab")
            .join(name)
    }

    #[test]
    #[ignore = "needs SELDGEN_TEST_DATA"]
    fn reads_what_matlab_wrote_in_either_byte_order_and_text_encoding() {
        let text = |text: &str| Value::Text(text.into());
        for name in ["scipy/teststructnest_7.4_GLNX86.mat", "scipy/teststructnest_6.1_SOL2.mat"] {
            let value = read(&written_by_matlab(name), "teststructnest").unwrap();
            let outer = value.records().unwrap();
            assert_eq!(outer.field(0, "one"), Some(&Value::Numbers(vec![1.0])));
            assert_eq!(
                outer.field(0, "two").unwrap().records().unwrap().field(0, "three"),
                Some(&text("number 3"))
            );
        }
        let array =
            read(&written_by_matlab("scipy/teststructarr_6.5.1_GLNX86.mat"), "teststructarr").unwrap();
        assert_eq!(array.records().unwrap().element(1).unwrap(), [text("number 1"), text("number 2")]);
        let nested = Value::Cell(vec![text("string1"), text("string2")]);
        let expected =
            Value::Cell(vec![Value::Numbers(vec![1.0]), Value::Numbers(vec![2.01]), text("string"), nested]);
        assert_eq!(read(&written_by_matlab("matjl/cell_v5.mat"), "cell").unwrap(), expected);
        let refusal = read(&written_by_matlab("matjl/cell_v73.mat"), "cell").unwrap_err();
        assert!(refusal.to_string().ends_with("cell_v73.mat: is not a MATLAB v5 file"));
    }

    /// The miniature database's `measinfo.mat`, inflated so that damage reaches the parser.
    fn uncompressed() -> Vec<u8> {
        let file = include_bytes!("../../../tests/data/tau-layout/TAU-SRIR_DB/measinfo.mat");
        let mut bytes = file[..HEADER_BYTES].to_vec();
        flate2::read::ZlibDecoder::new(&file[HEADER_BYTES + 8..]).read_to_end(&mut bytes).unwrap();
        bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_cut_file_is_refused_and_a_damaged_one_never_panics(at: prop::sample::Index, byte: u8) {
            let mut bytes = uncompressed();
            let at = at.index(bytes.len());
            prop_assert!(parse(&bytes, "measinfo").is_ok());
            prop_assert!(parse(&bytes[..at], "measinfo").is_err());
            bytes[at] = byte;
            let _either = parse(&bytes, "measinfo");
        }
    }
}
