//! The API server's refusals, in its words.

use std::fmt::Display;

use crate::model::Text;

/// Why an object may not be written. Replicas share one, and each adds its own name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rejection {
    form: Form,
    /// The kind of what is invalid, or the resource of what is forbidden.
    subject: Text,
    detail: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Invalid,
    Forbidden,
    Bare,
}

/// Each is of a pod, unless another kind or resource is given.
impl Rejection {
    /// Validation found these faults.
    pub(super) fn invalid(details: impl IntoIterator<Item = impl Display>) -> Self {
        Self { form: Form::Invalid, subject: arcstr::literal!("Pod"), detail: listed(details) }
    }

    /// An admission plugin objects.
    pub(super) fn forbidden(details: impl IntoIterator<Item = impl Display>) -> Self {
        Self { form: Form::Forbidden, subject: arcstr::literal!("pods"), detail: listed(details) }
    }

    /// The same, in a sentence that names no object.
    pub(super) fn bare(sentence: &str) -> Self {
        Self { form: Form::Bare, subject: Text::new(), detail: sentence.into() }
    }

    pub(super) fn terminating(namespace: &str) -> Self {
        Self::forbidden([format!(
            "unable to create new content in namespace {namespace} because it is being terminated"
        )])
    }

    pub(super) fn of_kind(self, kind: &str) -> Self {
        if self.form == Form::Invalid { Self { subject: kind.into(), ..self } } else { self }
    }

    pub(super) fn of_resource(self, resource: &str) -> Self {
        if self.form == Form::Forbidden { Self { subject: resource.into(), ..self } } else { self }
    }

    pub(super) fn of_claim(self) -> Self {
        self.of_resource("persistentvolumeclaims")
    }

    pub(super) fn of_resource_claim(self) -> Self {
        self.of_resource("resourceclaims.resource.k8s.io")
    }

    /// The whole sentence, for the object called `name`.
    pub fn message(&self, name: &str) -> Text {
        let verdict = match self.form {
            Form::Invalid => "invalid",
            Form::Forbidden => "forbidden",
            Form::Bare => return self.detail.clone(),
        };
        format!("{} \"{name}\" is {verdict}: {}", self.subject, self.detail).into()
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
