//! What a Job makes of a pod that has failed.

use super::Text;

/// One rule of a `podFailurePolicy`. The first that matches decides.
#[derive(Clone, Debug, PartialEq)]
pub struct FailureRule {
    pub action: FailureAction,
    pub on: FailurePattern,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FailureAction {
    #[default]
    Count,
    Ignore,
    FailIndex,
    FailJob,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FailurePattern {
    /// `is_in` is false for the operator `NotIn`.
    ExitCodes { container: Option<Text>, is_in: bool, values: Vec<i32> },
    /// The type and the status of each condition that will do.
    Conditions(Vec<(Text, Text)>),
}

impl FailurePattern {
    /// For a pod whose containers all ended with `exit_code`, if they are known to have ended.
    pub fn matches(&self, is_disruption_target: bool, exit_code: Option<i32>) -> bool {
        match self {
            Self::ExitCodes { is_in, values, .. } => exit_code.is_some_and(|code| values.contains(&code) == *is_in),
            Self::Conditions(patterns) => {
                is_disruption_target && patterns.iter().any(|(kind, is)| kind == "DisruptionTarget" && is == "True")
            }
        }
    }
}
