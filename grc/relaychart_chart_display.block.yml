id: relaychart_chart_display
label: QT GUI Chart Display
category: '[Relaychart]/Chart'
flags: [python, need_qt_gui]

parameters:
- {id: title, label: Title, dtype: string, default: 'Channel chart'}
- {id: dims, label: Dimensions, dtype: int, default: '2', options: ['2', '3'], hide: part}
- {id: truth, label: True positions, dtype: bool, default: 'False'}
- {id: trail, label: Trail (points), dtype: int, default: '50'}
- {id: site, label: Site file, dtype: file_open, default: ''}
- {id: gui_hint, label: GUI Hint, dtype: gui_hint, hide: part}

inputs:
- {label: point, domain: stream, dtype: float, vlen: '${ dims }', optional: '${ not truth }'}
- {label: truth, domain: stream, dtype: float, vlen: 2, hide: '${ not truth }'}
- {id: model, domain: message, optional: true}
- {id: points, domain: message, optional: true}

asserts:
- ${ dims in (2, 3) }
- ${ 1 <= trail <= 10000 }

templates:
  imports: import relaychart.displays.live
  make: |-
    <% window = 'self.%s.widget' % id %>\
    relaychart.displays.live.chart_display(title=${title}, dims=${dims}, truth=${truth}, trail=${trail}, site=${site})
    ${gui_hint() % window}

documentation: |-
  Shows chart points coloured from oldest (purple) to newest (yellow), and each transmitter with its trail and its 90 % error circle. Old points are thinned out evenly, so it can run for ever and holds nothing up.

  Input:
      point: from the Chart Encoder. NaN is not drawn. Of three dimensions, the first two are shown.
      truth: the true x and y of each point, in metres, drawn beside the chart.
      model: from the CSI Sink. The dots then show the whole walk as the newest model sees it, not each point as it was first placed.
      points: the Chart Encoder's messages, for the error circles. They are enough alone where the CSI comes as PDUs.

  Output:
      None.

  Parameters:
      Title: above the chart.
      Dimensions: floats a point.
      True positions: adds the second input.
      Trail: how many of the latest points the line joins.
      Site file: adds the floor plan and the arrays, or factory, office or lab for a simulated site. The chart must be in that frame. With true positions, the title then gives the mean error of the last 1,000 points.
      GUI Hint: where to dock, as for the stock Qt sinks.

file_format: 1
