@echo off
title inspkg console
if "%~1"=="" (
  "%~dp0python\python.exe" -m inspkg console --open
) else (
  "%~dp0python\python.exe" -m inspkg console --open --registry %1
)
if errorlevel 1 (
  echo To choose a registry, drag the folder that contains .inspkg onto console.cmd.
  pause
  exit /b 1
)
