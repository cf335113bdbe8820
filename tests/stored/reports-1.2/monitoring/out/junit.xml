<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="Evaluation report" timestamp="2026-12-31T06:37:04" tests="2" failures="0" errors="0" skipped="1">
    <testcase classname="test.p" name="roc_auc minus previous ≥ -0.2 [test]">
    </testcase>
    <testcase classname="live.p" name="psi ≤ 0.25 [live]">
      <skipped message="warning: PSI on live is 0.341; it must be at most 0.25. Chance alone gives up to 0.564. In 2026-01 it was 0.534 and failed too.">warning: PSI on live is 0.341; it must be at most 0.25. Chance alone gives up to 0.564. In 2026-01 it was 0.534 and failed too.</skipped>
    </testcase>
  </testsuite>
</testsuites>
