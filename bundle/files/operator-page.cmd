@echo off
title inspkg: keep this window open
"%~dp0python\python.exe" -m inspkg_launchers.operator_page
if errorlevel 1 (
  pause
  exit /b 1
)
