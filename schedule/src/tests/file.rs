//! The problem file.

use opsplit_plan::Objective;
use serde_json::json;

const FILE: &str = r#"{
  "devices": [{"name": "cpu", "launch_ns": 0}, {"name": "gpu", "launch_ns": 50}],
  "links": [{"from": 0, "to": 1, "latency_ns": 5, "gb_per_s": 8}, {"from": 1, "to": 0, "latency_ns": 7, "gb_per_s": 4}],
  "tensors": [{"bytes": 807}, {"bytes": 41}, {"bytes": 40}, {"bytes": 4}],
  "ops": [{"cost_ns": [900, 10], "inputs": [0, 0], "outputs": [1]},
          {"cost_ns": [20, null], "inputs": [1], "outputs": [2]},
          {"cost_ns": [300, 30], "inputs": [2], "outputs": [3]}],
  "outputs": [3]}"#;

fn answer(text: &str) -> Result<serde_json::Value, String> {
    let answer = crate::file::answer(text, Objective::Latency);
    answer.map(|answer| json!(answer)).map_err(|error| error.to_string())
}

fn limited(text: &str) -> String {
    text.replace(r#""launch_ns": 50"#, r#""launch_ns": 50, "max_partitions": 1"#)
}

#[test]
fn a_file_is_solved() {
    let total = (10 + 20 + 30) + 2 * 50 + (105 + 17 + 10 + 8);
    let expected = json!({
        "version": 1, "objective": "latency", "total_ns": total, "lower_bound_ns": total, "certified_bound_ns": total, "stop": "optimal",
        "partitions": [{"device": "gpu", "ops": [0]}, {"device": "cpu", "ops": [1]}, {"device": "gpu", "ops": [2]}],
    });
    assert_eq!(answer(FILE).unwrap(), expected);
    let as_saved = FILE.replacen('{', r#"{"version": 1,"#, 1).replace('\n', "\r\n");
    assert_eq!(answer(&as_saved).unwrap(), expected);
    assert_eq!(answer(&limited(FILE)).unwrap()["total_ns"], (10 + 20 + 300) + 50 + (105 + 17));
}

#[test]
fn a_constant_takes_room_and_is_not_copied() {
    let within = |bytes: u64| {
        let text = FILE.replace("807}", r#"807, "constant": true}"#);
        answer(&text.replace(r#""launch_ns": 50"#, &format!(r#""launch_ns": 50, "capacity_bytes": {bytes}"#)))
    };
    assert_eq!(within(807 + 44).unwrap()["total_ns"], (10 + 20 + 30) + 2 * 50 + (17 + 10 + 8));
    assert_eq!(within(807 + 43).unwrap()["total_ns"], (10 + 20 + 300) + 50 + 17);
    assert_eq!(within(807).unwrap()["total_ns"], (900 + 20 + 30) + 50 + (10 + 8));

    let cramped = FILE.replace(r#""launch_ns": 0"#, r#""launch_ns": 0, "capacity_bytes": 800"#);
    assert!(answer(&cramped).unwrap_err().contains(r#"7 bytes more on "cpu""#));
}

#[test]
fn a_pipeline_is_as_fast_as_its_busiest_link() {
    let answer = crate::file::answer(FILE, Objective::Throughput).unwrap();
    assert_eq!(answer.total_ns, (10 + 30) + 2 * 50);
    let slow = crate::file::answer(&FILE.replace("807", "1607"), Objective::Throughput).unwrap();
    assert_eq!(slow.schedule.unwrap().period_ms, f64::from(205 + 10) / 1e6);
}

#[test]
fn a_file_without_ops_takes_no_time() {
    let text = r#"{"devices": [{"name": "cpu", "launch_ns": 0}], "links": [], "tensors": [], "ops": [], "outputs": []}"#;
    for objective in [Objective::Latency, Objective::Overlap, Objective::Throughput] {
        assert_eq!(crate::file::answer(text, objective).unwrap().total_ns, 0);
    }
}

#[test]
fn an_impossible_limit_names_the_device_and_the_op() {
    let error = answer(&limited(FILE).replace("900", "null").replace("300", "null")).unwrap_err();
    assert!(error.contains(r#"device "gpu" within its max_partitions of 1: ops[2]"#), "{error}");
}

#[test]
fn a_fault_names_its_place_and_cause() {
    let cases = [
        (r#""devices""#, r#""version": 2, "devices""#, "version is 2"),
        (r#""launch_ns": 0"#, r#""launch": 0"#, "unknown field `launch`"),
        (r#""launch_ns": 0"#, r#""launch_ns": 0.5"#, "expected a 64-bit integer at line 2"),
        (r#""launch_ns": 0"#, r#""launch_ns": -1"#, "devices[0].launch_ns is -1"),
        (r#""launch_ns": 0"#, r#""launch_ns": 0, "max_partitions": -1"#, "devices[0].max_partitions is -1"),
        (r#""gpu""#, r#""cpu""#, r#"devices[0] and devices[1] are both named "cpu""#),
        (r#""gpu""#, r#"" ""#, "devices[1].name is empty"),
        (r#""to": 1"#, r#""to": 2"#, "links[0].to names device 2, but the file lists 2"),
        (r#""to": 1"#, r#""to": 0"#, "links[0] joins device 0 to itself"),
        (r#""from": 1, "to": 0"#, r#""from": 0, "to": 1"#, "links[1] repeats"),
        (r#"{"from": 0, "to": 1, "latency_ns": 5, "gb_per_s": 8},"#, "", r#"no entry from device 0 ("cpu")"#),
        (r#""gb_per_s": 4"#, r#""gb_per_s": 0"#, "links[1].gb_per_s is 0"),
        (r#""latency_ns": 7"#, r#""latency_ns": -7"#, "links[1].latency_ns is -7"),
        (r#""latency_ns": 7"#, r#""latency_ns": 9223372036854775807"#, "too large"),
        (r#""launch_ns": 0"#, r#""launch_ns": 0, "capacity_bytes": -1"#, "devices[0].capacity_bytes is -1"),
        ("41}", r#"41, "constant": true}"#, "tensors[1] is a constant, but ops[0] produces it"),
        ("807", "-807", "tensors[0].bytes is -807"),
        ("[900, 10]", "[900]", "ops[0].cost_ns needs one entry for each of 2 devices, but has 1"),
        ("[900, 10]", "[900, -10]", "ops[0].cost_ns[1] is -10"),
        ("[20, null]", "[null, null]", "ops[1] can run on no device"),
        ("[0, 0]", "[0, 4]", "ops[0].inputs names tensor 4"),
        ("[0, 0]", "[0, 3]", "ops[0] reads tensor 3 before ops[2] produces it"),
        ("[0, 0]", "[0, 1]", "ops[0] reads tensor 1 before ops[0] produces it"),
        (r#""outputs": [2]"#, r#""outputs": [1]"#, "tensor 1 is produced twice: by ops[0] and by ops[1]"),
        ("\n  \"outputs\": [3]}", r#""outputs": [-1]}"#, "outputs names tensor -1"),
        ("\n  \"outputs\": [3]}", "", "EOF while parsing"),
    ];
    for (old, new, cause) in cases {
        let error = answer(&FILE.replacen(old, new, 1)).unwrap_err();
        assert!(error.contains(cause), "{error:?} does not say {cause:?}");
    }
}
