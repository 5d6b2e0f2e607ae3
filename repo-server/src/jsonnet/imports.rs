//! What a Jsonnet file imports. The language allows only literal paths, so its tokens tell all.

use rsjsonnet_lang::arena::Arena;
use rsjsonnet_lang::interner::StrInterner;
use rsjsonnet_lang::lexer::Lexer;
use rsjsonnet_lang::span::SpanManager;
use rsjsonnet_lang::token::{STokenKind, TokenKind};

#[derive(Debug, PartialEq)]
pub(crate) struct Import {
    pub(crate) written: String,
    /// It is Jsonnet itself, not text or bytes.
    pub(crate) is_code: bool,
}

/// Stops at a fault, which the evaluator reports if it needs the file.
pub(crate) fn imports(content: &[u8]) -> Vec<Import> {
    let text = super::source_text(content);
    let (arena, interner, mut spans) = (Arena::new(), StrInterner::new(), SpanManager::new());
    let (context, _) = spans.insert_source_context(text.len());
    let mut lexer = Lexer::new(&arena, &arena, &interner, &mut spans, context, text.as_bytes());
    let (mut found, mut keyword) = (Vec::new(), None);
    while let Ok(token) = lexer.next_token() {
        match token.kind {
            TokenKind::EndOfFile => break,
            TokenKind::Whitespace | TokenKind::Comment => {}
            TokenKind::Simple(word @ (STokenKind::Import | STokenKind::Importstr | STokenKind::Importbin)) => {
                keyword = Some(word);
            }
            TokenKind::String(path) => found.extend(
                keyword.take().map(|word| Import { written: path.into(), is_code: word == STokenKind::Import }),
            ),
            _ => keyword = None,
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_imports_are_found_in_any_mix_of_tokens() {
        let pieces = [
            (r#"import /* here */ "a\u0062""#, Some(("ab", true))),
            ("importstr\r\n@'c''d'", Some(("c'd", false))),
            ("importbin'e'", Some(("e", false))),
            ("# import 'no'\n", None),
            ("\"import 'no'\"", None),
            ("|||\n  import 'no'\n|||", None),
            ("reimport 'no'", None),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let chosen: Vec<_> = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = chosen.iter().map(|(text, _)| *text).collect::<Vec<_>>().join(" ");
            let expected = chosen.iter().filter_map(|(_, import)| *import);
            let expected: Vec<_> = expected.map(|(path, is_code)| Import { written: path.into(), is_code }).collect();
            assert_eq!(imports(format!("\u{feff}{text}").as_bytes()), expected, "{text}");
        }
    }
}
