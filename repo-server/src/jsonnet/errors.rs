//! Words for the evaluator's errors, which come as bare enums. They quote names and the author's messages, no values.

use std::fmt::Debug;

use rsjsonnet_lang::lexer::LexError;
use rsjsonnet_lang::parser::ParseError;
use rsjsonnet_lang::program::{AnalyzeError, EvalError, EvalErrorKind, EvalStackTraceItem, LoadError};
use rsjsonnet_lang::span::SpanId;

pub(super) struct Fault {
    /// Innermost first.
    pub(super) spans: Vec<SpanId>,
    pub(super) cause: String,
}

pub(super) fn of_loading(error: LoadError) -> Fault {
    use AnalyzeError::*;
    use LexError::*;
    let (span, cause) = match &error {
        LoadError::Parse(ParseError::Expected { span, .. }) => (span, "a syntax error".into()),
        LoadError::Lex(
            error @ (InvalidChar { span, .. }
            | InvalidUtf8 { span, .. }
            | UnfinishedMultilineComment { span }
            | LeadingZeroInNumber { span }
            | MissingFracDigits { span }
            | MissingExpDigits { span }
            | MissingDigitAfterUnderscore { span }
            | ExpOverflow { span }
            | InvalidEscapeInString { span, .. }
            | IncompleteUnicodeEscape { span }
            | InvalidUtf16EscapeSequence { span, .. }
            | UnfinishedString { span }
            | MissingLineBreakAfterTextBlockStart { span }
            | MissingWhitespaceTextBlockStart { span }
            | InvalidTextBlockTermination { span }),
        ) => (span, words(error)),
        LoadError::Analyze(
            error @ (UnknownVariable { span, name }
            | RepeatedLocalName { repeated_span: span, name, .. }
            | RepeatedFieldName { repeated_span: span, name, .. }
            | RepeatedParamName { repeated_span: span, name, .. }),
        ) => (span, format!("{} {name}", words(error))),
        LoadError::Analyze(
            error @ (SelfOutsideObject { self_span: span }
            | SuperOutsideObject { super_span: span }
            | DollarOutsideObject { dollar_span: span }
            | PositionalArgAfterNamed { arg_span: span }
            | TextBlockAsImportPath { span }
            | ComputedImportPath { span }),
        ) => (span, words(error)),
    };
    Fault { spans: vec![*span], cause }
}

pub(super) fn of_evaluation(EvalError { stack_trace, kind }: EvalError) -> Fault {
    use EvalErrorKind::*;
    let (span, cause) = match &kind {
        ExplicitError { span, message } | AssertFailed { span, message: Some(message) } => {
            (Some(*span), message.clone())
        }
        Other { span, message } => (*span, message.clone()),
        UnknownObjectField { span, field_name: name }
        | RepeatedFieldName { span, name }
        | ImportFailed { span, path: name } => (Some(*span), format!("{} {name}", words(&kind))),
        UnknownCallParam { span, param_name } | CallParamNotBound { span, param_name } => {
            (*span, format!("{}: {param_name}", words(&kind)))
        }
        UnknownExtVar { name } | InvalidStdFuncArgType { func_name: name, .. } => {
            (None, format!("{}: {name}", words(&kind)))
        }
        AssertFailed { span, .. }
        | InvalidIndexedType { span, .. }
        | InvalidUnaryOpType { span, .. }
        | NumericIndexOutOfRange { span, .. }
        | FieldOfNonObject { span }
        | ForSpecValueIsNotArray { span, .. }
        | CondIsNotBool { span, .. } => (Some(*span), words(&kind)),
        InvalidBinaryOpTypes { span, .. } | CalleeIsNotFunction { span, .. } | DivByZero { span } => {
            (*span, words(&kind))
        }
        _ => (None, words(&kind)),
    };
    let callers = stack_trace.iter().rev().filter_map(|item| match *item {
        EvalStackTraceItem::Expr { span }
        | EvalStackTraceItem::Variable { span, .. }
        | EvalStackTraceItem::Import { span } => Some(span),
        EvalStackTraceItem::Call { span, .. }
        | EvalStackTraceItem::ArrayItem { span, .. }
        | EvalStackTraceItem::ObjectField { span, .. } => span,
        _ => None,
    });
    Fault { spans: span.into_iter().chain(callers).collect(), cause }
}

/// `UnfinishedString { .. }` gives "unfinished string".
fn words(variant: &impl Debug) -> String {
    let mut words = String::new();
    for letter in format!("{variant:?}").chars().take_while(char::is_ascii_alphanumeric) {
        words.extend((letter.is_ascii_uppercase() && !words.is_empty()).then_some(' '));
        words.push(letter.to_ascii_lowercase());
    }
    words
}
