//! Optional OpenTelemetry traces. While they are off, a span is one load and a branch.
//!
//! They are kept apart from `tracing`: its spans last as long as an application, and its events may quote manifests.

mod calls;
mod export;

pub use calls::Traced;
pub use export::TraceOptions;
pub(crate) use export::flush;
use futures::future::Either;
use opentelemetry::{
    Context, KeyValue,
    context::FutureExt,
    trace::{SpanBuilder, TraceContextExt, Tracer},
};

/// A step of work. It is a part of the step within which it is opened, or else begins a trace.
pub struct Span(Option<Context>);

impl Span {
    pub fn open<const N: usize>(name: &'static str, attributes: impl FnOnce() -> [(&'static str, String); N]) -> Self {
        Self(export::tracer().map(|tracer| {
            let attributes = attributes().map(|(key, value)| KeyValue::new(key, value));
            Context::current_with_span(tracer.build(SpanBuilder::from_name(name).with_attributes(attributes)))
        }))
    }

    /// The span ends when the returned future is dropped. Tasks that `work` spawns are no part of it.
    pub fn around<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        match self.0 {
            Some(context) => Either::Left(work.with_context(context)),
            None => Either::Right(work),
        }
    }
}
