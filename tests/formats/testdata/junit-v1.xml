<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="gorun bench" tests="6" failures="1" errors="2" skipped="2" time="4.436">
  <testsuite name="sample_bench.lua [vulkan]" tests="6" failures="1" errors="2" skipped="2" time="4.436" timestamp="2026-12-25T09:03:21">
    <properties>
      <property name="backend" value="vulkan"></property>
      <property name="device" value="llvmpipe (LLVM 15.0.6, 256 bits)"></property>
      <property name="driver" value="llvmpipe Mesa 22.3.6 (LLVM 15.0.6)"></property>
      <property name="gorun" value="(devel) go1.26.8"></property>
      <property name="format" value="gorun-junit"></property>
      <property name="version" value="1"></property>
    </properties>
    <testcase name="copy" classname="sample_bench.lua [vulkan]" file="sample_bench.lua" line="3" time="1.370">
      <system-out>median 4.668 ms ± 9.2% (71 samples, device clock), 7.189 GB/s, 0.2142 GFLOP/s&#xA;</system-out>
    </testcase>
    <testcase name="wrong" classname="sample_bench.lua [vulkan]" file="sample_bench.lua" line="4" time="0.000">
      <failure message="sample_bench.lua:4: assert.close: got 1, want 2" type="fail">sample_bench.lua:4: assert.close: got 1, want 2&#xA;difference 1, allowed 2.001e-05 (tolerance: rtol = 1e-05, atol = 1e-08)&#xA;device: llvmpipe (LLVM 15.0.6, 256 bits) (vulkan; llvmpipe Mesa 22.3.6 (LLVM 15.0.6))&#xA;rerun: gorun bench --timeout 3s --backend vulkan --filter &#39;^wrong$&#39; sample_bench.lua</failure>
      <system-out>some output&#xA;</system-out>
    </testcase>
    <testcase name="later" classname="sample_bench.lua [vulkan]" file="sample_bench.lua" line="5" time="0.000">
      <skipped message="pending"></skipped>
    </testcase>
    <testcase name="known" classname="sample_bench.lua [vulkan]" file="sample_bench.lua" line="6" time="0.000">
      <skipped message="a known bug">a known bug&#xA;sample_bench.lua:6: no</skipped>
    </testcase>
    <testcase name="hangs" classname="sample_bench.lua [vulkan]" file="sample_bench.lua" line="7" time="3.009">
      <error message="timed out after 3s: sample_bench.lua:7: the time limit passed" type="timeout">timed out after 3s: sample_bench.lua:7: the time limit passed&#xA;device: llvmpipe (LLVM 15.0.6, 256 bits) (vulkan; llvmpipe Mesa 22.3.6 (LLVM 15.0.6))&#xA;rerun: gorun bench --timeout 3s --backend vulkan --filter &#39;^hangs$&#39; sample_bench.lua</error>
    </testcase>
    <testcase name="dies" classname="sample_bench.lua [vulkan]" file="sample_bench.lua" line="8" time="0.057">
      <error message="the worker died (signal: killed)" type="crash">the worker died (signal: killed)&#xA;device: llvmpipe (LLVM 15.0.6, 256 bits) (vulkan; llvmpipe Mesa 22.3.6 (LLVM 15.0.6))&#xA;rerun: gorun bench --timeout 3s --backend vulkan --filter &#39;^dies$&#39; sample_bench.lua</error>
    </testcase>
  </testsuite>
</testsuites>
