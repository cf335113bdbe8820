<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="Evaluation report" timestamp="2026-12-31T06:36:57" tests="2" failures="0" errors="1" skipped="0">
    <testcase classname="validation.p" name="recall at best ≥ 0.3 [validation]">
      <error message="inconclusive: Recall at best on validation is 0.824 (0.590–0.938); it must be at least 0.3. The threshold was chosen on these rows, so the interval is too narrow; choose it on others, with `chosen_on`.">inconclusive: Recall at best on validation is 0.824 (0.590–0.938); it must be at least 0.3. The threshold was chosen on these rows, so the interval is too narrow; choose it on others, with `chosen_on`.</error>
    </testcase>
    <testcase classname="test.p" name="recall at best ≥ 0.3 [test]">
    </testcase>
  </testsuite>
</testsuites>
