//! Escapes, encodings and checksums.

use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use ring::digest::{self, Algorithm};

use super::{ANY, Call, Function, Outcome};
use crate::template::print::print;

pub(super) static FUNCTIONS: &[Function] = &[
    Function("html", 0..=ANY, |a| Ok(gotmpl::html_escape(&print(a)).into())),
    Function("js", 0..=ANY, |a| Ok(gotmpl::js_escape(&print(a)).into())),
    Function("urlquery", 0..=ANY, |a| Ok(gotmpl::url_encode(&print(a)).into())),
    Function("b64enc", 1..=1, |a| Ok(BASE64.encode(a.text(0)?.as_bytes()).into())),
    Function("b32enc", 1..=1, |a| Ok(BASE32.encode(a.text(0)?.as_bytes()).into())),
    Function("b64dec", 1..=1, |a| decode(a, &BASE64, "base64")),
    Function("b32dec", 1..=1, |a| decode(a, &BASE32, "base32")),
    Function("sha1sum", 1..=1, |a| sum(a, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    Function("sha256sum", 1..=1, |a| sum(a, &digest::SHA256)),
    Function("sha512sum", 1..=1, |a| sum(a, &digest::SHA512)),
    Function("adler32sum", 1..=1, |a| Ok(adler2::adler32_slice(a.text(0)?.as_bytes()).to_string().into())),
];

/// Sprig's result for bad input is the text of the error.
fn decode(call: &Call, encoding: &Encoding, name: &str) -> Outcome {
    let text = call.text(0)?.replace(['\r', '\n'], "");
    Ok(match encoding.decode(text.as_bytes()) {
        Ok(bytes) => (*String::from_utf8_lossy(&bytes)).into(),
        Err(error) => {
            let is_foreign = |c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c);
            format!("illegal {name} data at input byte {}", text.find(is_foreign).unwrap_or(error.position)).into()
        }
    })
}

fn sum(call: &Call, algorithm: &'static Algorithm) -> Outcome {
    Ok(HEXLOWER.encode(digest::digest(algorithm, call.text(0)?.as_bytes()).as_ref()).into())
}
