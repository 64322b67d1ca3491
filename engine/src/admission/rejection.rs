//! The API server's refusals, in its words.

use std::fmt::Display;

use crate::model::Text;

/// Why an object may not be created. Replicas share one, and each adds its own name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rejection {
    form: Form,
    detail: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    InvalidPod,
    ForbiddenPod,
    ForbiddenClaim,
}

impl Rejection {
    /// Validation found these faults.
    pub(super) fn invalid(details: impl IntoIterator<Item = impl Display>) -> Self {
        Self { form: Form::InvalidPod, detail: listed(details) }
    }

    /// An admission plugin objects.
    pub(super) fn forbidden(details: impl IntoIterator<Item = impl Display>) -> Self {
        Self { form: Form::ForbiddenPod, detail: listed(details) }
    }

    pub(super) fn of_claim(self) -> Self {
        Self { form: Form::ForbiddenClaim, ..self }
    }

    /// The whole sentence, for the object called `name`.
    pub fn message(&self, name: &str) -> Text {
        let (subject, verdict) = match self.form {
            Form::InvalidPod => ("Pod", "invalid"),
            Form::ForbiddenPod => ("pods", "forbidden"),
            Form::ForbiddenClaim => ("persistentvolumeclaims", "forbidden"),
        };
        format!("{subject} \"{name}\" is {verdict}: {}", self.detail).into()
    }
}

/// One detail alone, or several as `[a, b]` without repeats.
fn listed(details: impl IntoIterator<Item = impl Display>) -> Text {
    let mut seen = ahash::AHashSet::new();
    let distinct: Vec<String> =
        details.into_iter().map(|detail| detail.to_string()).filter(|detail| seen.insert(detail.clone())).collect();
    match distinct.as_slice() {
        [only] => only.into(),
        all => format!("[{}]", all.join(", ")).into(),
    }
}
