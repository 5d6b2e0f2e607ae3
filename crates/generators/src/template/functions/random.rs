//! Random values. They change whenever a set is rendered anew.

use ring::rand::{SecureRandom, SystemRandom};

use super::{Call, Function, Outcome, Value};
use crate::template::budget::check_items;

pub(super) static FUNCTIONS: &[Function] = &[
    Function("randAlphaNum", 1..=1, |a| text(a, u8::is_ascii_alphanumeric)),
    Function("randAlpha", 1..=1, |a| text(a, u8::is_ascii_alphabetic)),
    Function("randNumeric", 1..=1, |a| text(a, u8::is_ascii_digit)),
    Function("randAscii", 1..=1, |a| text(a, |byte| (b' '..=b'~').contains(byte))),
    Function("randBytes", 1..=1, |a| Ok(data_encoding::BASE64.encode(&bytes(a.count(0)?)?).into())),
    Function("randInt", 2..=2, |a| match a.int(0)?..a.int(1)? {
        range if range.is_empty() => Err("the range is empty".to_owned()),
        range => Ok(Value::Int(fastrand::i64(range))),
    }),
    Function("shuffle", 1..=1, |a| {
        let mut chars: Vec<_> = a.text(0)?.chars().collect();
        fastrand::shuffle(&mut chars);
        Ok(String::from_iter(chars).into())
    }),
    Function("uuidv4", 0..=0, |_| {
        let mut id = bytes(16)?;
        (id[6], id[8]) = (id[6] & 0x0f | 0x40, id[8] & 0x3f | 0x80);
        Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| data_encoding::HEXLOWER.encode(&id[part])).join("-").into())
    }),
];

fn bytes(count: usize) -> Outcome<Vec<u8>> {
    check_items(count)?;
    let mut bytes = vec![0; count];
    SystemRandom::new().fill(&mut bytes).map_err(|_| "the system has no random numbers")?;
    Ok(bytes)
}

fn text(call: &Call, is_wanted: fn(&u8) -> bool) -> Outcome {
    let (length, mut text) = (call.count(0)?, String::new());
    while text.len() < length {
        text.extend(bytes(length.max(64))?.into_iter().filter(is_wanted).map(char::from));
    }
    Ok(text[..length].into())
}
