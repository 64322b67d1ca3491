//! The functions that a selector may call, with their types.

/// A type by its name in CEL, without parameters. `dyn` is any.
pub type Type = &'static str;

pub const QUANTITY: Type = "kubernetes.Quantity";
pub const SEMVER: Type = "kubernetes.Semver";

/// Who evaluates a function.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Crate,
    Library,
}

/// Each line has names, then each overload as its parameters and its result. A method's name starts with a dot, and
/// its target is its first parameter. `Q` is a quantity, `V` a version and `number` any of the three kinds.
const CRATE: &str = "
    !_ @not_strictly_false: bool bool
    -_: int int, double double
    _&&_ _||_: bool bool bool
    _+_: int int int, uint uint uint, double double double, string string string, bytes bytes bytes, list list list
    _-_ _*_ _/_: int int int, uint uint uint, double double double
    _%_: int int int, uint uint uint
    _<_ _<=_ _>_ _>=_: number number bool, string string bool, bytes bytes bool, bool bool bool
    @in: dyn list bool, dyn map bool
    _[_]: list int dyn, map dyn dyn, optional_type dyn optional_type
    _[?_] _?._: list int optional_type, map dyn optional_type, optional_type dyn optional_type
    size .size: string int, bytes int, list int, map int
    int: number int, string int
    uint: number uint, string uint
    double: number double, string double
    bool: bool bool, string bool
    bytes: bytes bytes, string bytes
    string: number string, string string, bool string, bytes string, net.IP string, net.CIDR string
    dyn: dyn dyn
    type: dyn type
    .contains .startsWith .endsWith: string string bool
    .charAt: string int string
    .indexOf .lastIndexOf: string string int, string string int int
    .lowerAscii .upperAscii .trim strings.quote: string string
    .replace: string string string string, string string string int string
    .split: string string list, string string int list
    .substring: string int string, string int int string
    .join: list string, list string string
    .format: string list string
    optional.of optional.ofNonZeroValue: dyn optional_type
    optional.none: optional_type
    .hasValue: optional_type bool
    .value: optional_type dyn
    .or: optional_type optional_type optional_type
    .orValue: optional_type dyn dyn
    sets.contains sets.equivalent sets.intersects: list list bool
    cel.@mapInsert: map dyn dyn map, map map map
    ip: string net.IP
    cidr: string net.CIDR
    isIP isCIDR ip.isCanonical: string bool
    .family: net.IP int
    .isUnspecified .isLoopback .isLinkLocalMulticast .isLinkLocalUnicast .isGlobalUnicast: net.IP bool
    .containsIP: net.CIDR net.IP bool, net.CIDR string bool
    .containsCIDR: net.CIDR net.CIDR bool, net.CIDR string bool
    .ip: net.CIDR net.IP
    .masked: net.CIDR net.CIDR
    .prefixLength: net.CIDR int";

const LIBRARY: &str = "
    matches .matches: string string bool
    .find: string string string
    .findAll: string string list, string string int list
    .isSorted: list bool
    .sum .min .max: list dyn
    .indexOf .lastIndexOf: list dyn int
    quantity: string Q
    isQuantity: string bool
    sign .asInteger: Q int
    .isInteger: Q bool
    .asApproximateFloat: Q double
    .add .sub: Q Q Q, Q int Q
    .compareTo: Q Q int, V V int
    .isGreaterThan .isLessThan: Q Q bool, V V bool
    semver: string V, string bool V
    isSemver: string bool, string bool bool
    .major .minor .patch: V int";

/// Kubernetes has these, and all that start with `format.`, and podfit does not.
const LACKING: &str = "
    url isURL .getScheme .getHost .getHostname .getPort .getEscapedPath .getQuery .validate .optMap .optFlatMap
    .first .last optional.unwrap .unwrapOpt timestamp duration .getFullYear .getMonth .getDayOfYear .getDayOfMonth
    .getDate .getDayOfWeek .getHours .getMinutes .getSeconds .getMilliseconds";

pub fn is_lacking(name: &str) -> bool {
    name.starts_with("format.") || LACKING.split_whitespace().any(|it| it == name)
}

/// Each overload of a function, with its result last.
pub fn overloads(name: &str) -> impl Iterator<Item = (Owner, Vec<Type>)> {
    let spelt_out = |word: Type| match word {
        "Q" => QUANTITY,
        "V" => SEMVER,
        other => other,
    };
    [(Owner::Crate, CRATE), (Owner::Library, LIBRARY)].into_iter().flat_map(move |(owner, table)| {
        let lines = table.lines().filter_map(|line| line.split_once(": "));
        let own = lines.filter(move |(names, _)| names.split_whitespace().any(|it| it == name));
        own.flat_map(|(_, list)| list.split(", ")).map(move |it| (owner, it.split(' ').map(spelt_out).collect()))
    })
}

pub fn accepts(parameter: Type, argument: Type) -> bool {
    parameter == argument
        || [parameter, argument].contains(&"dyn")
        || parameter == "number" && matches!(argument, "int" | "uint" | "double")
}
